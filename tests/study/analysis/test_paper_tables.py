import shutil

import pytest

from study.analysis.effects import analyze_study
from study.analysis.paper_tables import build_tables
from study.analysis.table import Cell, Table
from tests.support.invariants import open_repository
from tests.support.processes import run_command
from tests.support.simulation import simulate_study

COLUMN_WIDTH = "7.7cm"
"""Of ACL's style."""


def list_tables(repository):
    trials = repository.list_trials()
    return build_tables(repository, trials, analyze_study(repository, trials))


def test_a_value_with_no_feasible_trial_shows_the_nearest_to_feasible(tmp_path):
    false_containment = {(2, 2): 0.25, (2, 3): 0.083, (4, 2): 0.01, (4, 3): 0.2}

    def evaluate_params(params):
        value = false_containment[params["box_dim"], params["n_s"]]
        return 0.5 + value, value

    repository = simulate_study(tmp_path, {"box_dim": [2, 4], "n_s": [2, 3]}, evaluate_params)
    (table,) = (table for table in list_tables(repository) if table.name == "best_by_value")
    (label, cells), (_, feasible_cells) = table.sections["box_dim"]
    assert label.endswith("infeasible") and cells[1].mean == 0.083
    assert feasible_cells[1].mean == 0.01


def test_each_test_set_has_its_own_tables(tmp_path):
    roots = ["living_thing.n.01", "artifact.n.01"]
    repository = simulate_study(tmp_path, {"root": roots}, lambda p: (0.5, 0), factors=["root"])
    repository.attributes["baselines"] = {
        f"frequency baseline (root={root})": {"test/wsd/accuracy": value}
        for root, value in zip(roots, (0.111, 0.222), strict=True)
    }
    tables = {table.name: table.to_text() for table in list_tables(repository)}
    assert set(tables) == {
        f"{k}_{n}" for k in ("results", "published", "leaderboard") for n in (1, 2)
    }
    for name, text in tables.items():
        assert (roots[0] in text) != (roots[1] in text)
        assert ("0.111" in text) == (name.startswith("results") and roots[0] in text)
        assert ("BERT-NN" in text) == name.startswith("published")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="not installed: pdflatex")
def test_tables_compile_and_fit_a_column(designed_store, tmp_path):
    text = r"[50% & \input{x}_#$ ~^<|> /a/very/long/path/to/an/encoder/with/no/spaces"
    widest = [Cell(-0.999, 0.999, "worse"), Cell(1, 0.999, "best"), Cell(1, 0.999, "failed")]
    tables = [
        *list_tables(open_repository(designed_store, "designed")),
        Table(
            "extreme",
            f"{text}\n{text}",
            ["false cont."] * 3,
            {"n_c": [(text, widest), (text, [Cell(-0.999, interval=(-0.999, -0.999))] * 3)]},
            "Provisional: 99999 of 100000 runs",
        ),
    ]
    assert len(tables) > 10
    floats = (
        rf"\begin{{table}}{table.to_latex().removeprefix('% ')}\end{{table}}\clearpage"
        for table in tables[:-1]
    )
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[11pt]{{article}}\usepackage{{booktabs}}\textwidth={COLUMN_WIDTH}\sloppy"
        rf"\begin{{document}}{''.join(floats)}{tables[-1].to_latex()}\end{{document}}",
        encoding="utf-8",
    )
    output = run_command("pdflatex", "-halt-on-error", "paper.tex", cwd=tmp_path).stdout
    assert "Overfull" not in output
