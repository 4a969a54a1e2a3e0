import csv

import pytest

from study.analysis.report import write_report
from study.analysis.trial_plots import plot_other_settings
from tests.support.simulation import simulate_study


@pytest.mark.slow
def test_a_report_replaces_only_the_files_that_it_wrote(tmp_path, capsys):
    repository = simulate_study(tmp_path, {"seed": [0]}, lambda p: (0.5, 0), factors=["beta"])
    html_path, csv_path, tex_path = (tmp_path / f"results.{s}" for s in ("html", "csv", "tex"))
    table_path, own_path = (tmp_path / "results_files" / n for n in ("results.tex", "notes.txt"))
    tex_path.write_text("my paper")
    repository.attributes["baselines"] = {"frequency baseline": {"test/wsd/accuracy": 0.5}}
    assert {csv_path, table_path, html_path} <= set(write_report(repository, html_path))
    assert f"Kept {tex_path}" in capsys.readouterr().err
    own_path.write_text("my notes")
    repository.attributes["baselines"] = {}
    write_report(repository, html_path)
    assert "baseline" not in csv_path.read_text() and not table_path.exists()
    csv_path.write_text(edited := csv_path.read_text() + "my row")
    write_report(repository, html_path)
    contents = [path.read_text() for path in (csv_path, tex_path, own_path)]
    assert contents == [edited, "my paper", "my notes"]


def test_the_csv_names_the_chosen_epochs_metrics_as_mlflow_does(tmp_path):
    repository = simulate_study(
        tmp_path, {"box_dim": [2, 4]}, lambda p: ([0.1, 0.9, 0.2, 0.2, 0.2], 1 / p["box_dim"] ** 3)
    )
    write_report(repository, tmp_path / "r.html")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert not any(name.startswith("dev/") for name in rows[0])
    names = "box_dim", "winner", "feasible", "epoch", "best/hierarchy/score"
    assert [[row[name] for name in names] for row in rows] == [
        ["4", "True", "True", "2", "0.9"],
        ["2", "False", "False", "2", "0.9"],
    ]


@pytest.mark.parametrize(("low", "high"), [(0.05, 1), (0.04, 0.09), (1e-7, 1)])
def test_a_log_axis_labels_its_ticks_with_their_values(tmp_path, low, high):
    search, start = {"lr": {"low": low, "high": high, "log": True}}, [{"lr": low}, {"lr": high}]
    repository = simulate_study(tmp_path, search, lambda p: (0.5, 0), start=start, trials=2)
    (figure,) = plot_other_settings(repository.list_trials())
    labels = figure.figure.axes[0].get_xticklabels(which="both")
    ticks = {
        label.get_position()[0]: float(label.get_text().replace("\N{MINUS SIGN}", "-"))
        for label in labels
        if label.get_text()
    }
    assert [*ticks] == pytest.approx([*ticks.values()])
    assert 2 <= sum(low <= x <= high for x in ticks) <= 8
