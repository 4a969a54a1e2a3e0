import re
import shutil
import sys

import pytest

from tests.support.invariants import check_invariants
from tests.support.processes import build_launch_command, get_status, run_command, run_module
from tests.support.toy_data import KITCHEN, write_space


@pytest.mark.slow
def test_smoke_runs_on_semcor_and_bert(user_cache, tmp_path):
    result = run_module("study.launch", "--space", "smoke", cwd=tmp_path)
    assert "Winner: trial" in result.stdout and "python -m study.ui smoke" in result.stdout
    assert not re.search(r"Warning|INFO|pid=|Trainable", result.stdout + result.stderr)
    status = get_status("smoke", tmp_path / "mlruns")
    metrics, baseline = status["best"]["metrics"], status["baselines"]["frequency baseline"]
    assert status["best"]["feasible"] and metrics["dev/hierarchy/score"] > 0.5
    assert metrics["dev/hypernym/mrr"] > baseline["dev/hypernym/mrr"]
    assert {t["params"]["box_dim"] for t in status["trials"] if t["state"] == "complete"} == {2, 8}
    check_invariants(tmp_path / "mlruns", "smoke", 4)
    assert [path.name for path in tmp_path.iterdir()] == ["mlruns"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--space", "smal_dims"], "Did you mean small_dims"),
        (["--space", "smoke", "--set", "box_dmi=4"], "Did you mean box_dim"),
        (["--space", "smoke", "--set", "lr=-1"], "greater than 0"),
        (["--space", "smoke", "--set", "model=metricwsd"], "Set objective to another"),
        (["--space", "smoke", "--set", "train=absent.csv"], "absent.csv"),
        (["--space", "smoke", "--name", "../up"], "--name"),
        (["--space", "smoke", "--from", "absent"], "no study absent"),
        (["--space", "smoke", "--time", "soon"], "90s"),
    ],
)
def test_invalid_input_exits_2_without_heavy_imports_or_new_files(arguments, message, tmp_path):
    command = sys.executable, "-X", "importtime", "-m", "study.launch", *arguments
    output = run_command(*command, status=2, cwd=tmp_path).stderr
    assert message in output and "Traceback" not in output
    assert not re.search(r"\| +(torch|ray|mlflow)$", output, re.MULTILINE)
    assert not any(tmp_path.iterdir())


def test_a_dry_run_prints_the_plan_and_starts_nothing(tmp_path):
    arguments = "--space", "small_dims", "--set", "n_c=32", "--dry-run"
    env = {"PROTOBOX_CACHE": tmp_path / "cache"}
    searched, fixed = run_module("study.launch", *arguments, cwd=tmp_path, env=env).stdout.split(
        "Fixed:"
    )
    assert "box_dim: 2, 4, 8, 16, 32, 128" in searched and "n_c: 32" in fixed
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_study_extends_with_a_moved_file_and_refuses_a_change(finished_store, tmp_path):
    store = shutil.copytree(finished_store, tmp_path / "store")
    command = build_launch_command(finished_store.parent / "toy.yaml", store)
    assert "epochs: was 6; now 7" in run_command(*command, "--set", "epochs=7", status=2).stderr
    moved = shutil.copy(KITCHEN / "sentences.csv", tmp_path / "moved.csv")
    run_command(*command, "--trials", 8, "--set", f"train={moved}")
    assert check_invariants(store, "toy", 8)[:7] == check_invariants(finished_store, "toy", 7)
    moved.write_text(moved.read_text().replace("wedding", "party"))
    assert "has changed" in run_command(*command, "--set", f"train={moved}", status=2).stderr


@pytest.mark.slow
def test_a_new_study_starts_from_anothers_compatible_trials(finished_store, tmp_path):
    store = shutil.copytree(finished_store, tmp_path / "store")
    command = build_launch_command(finished_store.parent / "toy.yaml", store)
    run_command(*command, "--name", "flat", "--from", "toy", "--set", "box_dim=2", "--trials", 1)
    expected = [t for t in get_status("toy", store)["trials"] if t["params"]["box_dim"] == 2]
    *copied, added = get_status("flat", store)["trials"]
    assert [trial["metrics"] for trial in copied] == [trial["metrics"] for trial in expected]
    assert added["inherited_from"] is None
    table = run_module("study.status", "toy", "flat", "--store", store).stdout
    assert re.search(r"toy +flat", table) and "dev/hierarchy/score" in table


@pytest.mark.slow
def test_with_no_feasible_trial_the_smallest_violation_is_shown(toy_settings, tmp_path):
    fixed = toy_settings | {"max_false_containment": 0}
    space = write_space(tmp_path / "s.yaml", fixed, trials=1000, time="1s")
    output = run_command(*build_launch_command(space, tmp_path), status=1).stdout
    assert "No winner" in output and "smallest violation is #" in " ".join(output.split())
    status = get_status("s", tmp_path)
    assert status["best"] is None and 0 < len(status["trials"]) < 1000
    run_module("study.export", "s", tmp_path / "model", "--store", tmp_path, status=1)


@pytest.mark.slow
def test_the_thesis_space_runs_at_a_reduced_size(user_cache, wsdeval, toy_settings, tmp_path):
    changes = "root=structure.n.01", "epochs=1", "n_c=8", "dev=semcor", f"wsdeval={wsdeval}"
    command = build_launch_command("thesis", tmp_path, "--cpus", 1)
    run_command(*command, "--set", *changes, f"encoder={toy_settings['encoder']}")
    trials = get_status("thesis", tmp_path)["trials"]
    assert {trial["state"] for trial in trials} == {"complete"}
    assert sorted(
        (t["params"]["model"], t["params"].get("strategy"), t["params"]["train_layers"])
        for t in trials
    ) == [
        ("bert_nn", None, 0),
        ("metricwsd", None, "all"),
        ("protobox", "neighbors", "all"),
        ("protobox", "random", "all"),
    ]
