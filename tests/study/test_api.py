import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import study
from core.evaluation.registry import HIERARCHY_SCORE
from core.utils.errors import InputError
from tests.support.invariants import list_mlflow_runs
from tests.support.processes import ROOT, get_status, run_command, run_module
from tests.support.toy_data import DESIGNED_RUN_COUNT


def test_a_loaded_study_has_frames_and_its_model(finished_store):
    result = study.load_study("toy", store=finished_store)
    assert result.trials["number"].tolist() == [*range(7)] and "outcome" in result.effects
    best = result.trials.set_index("number").loc[result.best["number"]]
    epochs = result.epochs.set_index(["trial", "epoch"])
    assert epochs.loc[(best.name, best["epoch"]), HIERARCHY_SCORE] == best[HIERARCHY_SCORE]
    assert result.load_best_model().predict("An apple fell.", "apple").sense == "apple"


def test_invalid_input_raises_an_error_and_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="Did you mean box_dim"):
        study.run_study("smoke", tmp_path, overrides={"box_dmi": 4})
    with pytest.raises(InputError, match="n_c needs a list"):
        study.run_study({"factors": ("n_c",), "search": {"box_dim": np.arange(1, 3)}}, tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_run_study_extends_from_any_thread_and_leaves_signals_alone(
    finished_store, tmp_path, capsys
):
    """A notebook's kernel, like a thread, cannot give up its signal handlers."""
    store, space = (
        shutil.copytree(finished_store, tmp_path / "s"),
        finished_store.parent / "toy.yaml",
    )
    handler = signal.getsignal(signal.SIGINT)
    with ThreadPoolExecutor(1) as executor:
        result = executor.submit(study.run_study, space, store, trials=8).result()
    assert len(result.trials) == 8 and "Winner: trial" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"(?s)epochs: was 6; now 2.*from_study='toy'"):
        study.run_study(space, store, {"epochs": 2})
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.slow
def test_every_interface_opens_with_the_same_findings(designed_store):
    result, status = (
        study.load_study("designed", designed_store),
        get_status("designed", designed_store),
    )
    assert len(result.trials) == len(status["trials"]) > DESIGNED_RUN_COUNT
    assert status["findings"] == result.findings
    assert set(result.effects["setting"]) == {"box_dim", "beta"}
    assert [row["outcome"] for row in status["effects"]] == result.effects["outcome"].tolist()
    replicates = result.trials.set_index("number").loc[status["best"]["runs"]]
    assert status["best"]["metrics"][HIERARCHY_SCORE] == pytest.approx(
        replicates[HIERARCHY_SCORE].mean()
    )
    assert "box_dim" in result.figures["effects_hierarchy"]._repr_svg_()
    prefix = result.findings[0][:40]
    terminal = run_module("study.status", "designed", "--store", designed_store).stdout
    assert prefix.startswith("box_dim: ") and terminal.splitlines()[2].startswith(f"- {prefix}")
    report = (designed_store / "reports" / "designed.html").read_text(encoding="utf-8")
    assert f'<ul class="finding"><li>{prefix}' in report
    tags = [run.data.tags for run in list_mlflow_runs(designed_store, "designed")]
    links, findings, *_ = next(t for t in tags if "winner" in t)["mlflow.note.content"].split(
        "\n\n"
    )
    assert links.startswith("[The report]") and findings.startswith(prefix)


@pytest.mark.slow
def test_the_example_goes_from_a_space_to_a_table_and_a_figure(user_cache, tmp_path):
    output = run_command(sys.executable, ROOT / "examples" / "paper.py", tmp_path).stdout
    assert "- box_dim: " in output and output.splitlines()[-1] == "house.n.01"
    assert r"\toprule" in (tmp_path / "table.tex").read_text()
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
