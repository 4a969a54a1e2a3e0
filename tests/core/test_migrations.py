"""What each release stored opens, predicts and resumes. tests/stored/make.py writes the files."""

import json
import random
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from core.config.components import FILE_KEYS
from core.config.settings import Settings
from core.data.build import load_dataset
from core.inference.model_directory import read_model_directory
from core.migrations import FORMAT_VERSION
from core.training.checkpoints import CheckpointFile
from core.training.inputs import load_inputs
from core.training.trainer import Trainer
from core.utils.errors import InputError, RunError
from study.analysis.report import write_report
from study.analysis.status_views import study_to_json
from study.analysis.summary import format_earlier_release_note
from study.execution.placement import Placement
from study.spaces.arms import list_separate_arms
from study.spaces.space_file import load_space
from study.storage import checkpoints
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.workflows.export import export_trial, load_full_model, load_result
from study.workflows.replicate import replicate_study
from study.workflows.resume import (
    copy_compatible_trials,
    find_resumable_study,
    get_sampler,
    get_stored_defaults,
)
from tests.stored.make import summarize_predictions
from tests.support.epoch_log import EpochLog
from tests.support.invariants import check_invariants, list_mlflow_runs, open_repository
from tests.support.processes import ROOT, run_module
from tests.support.simulation import simulate_study

STORED = ROOT / "tests" / "stored"
THESIS_EPISODES = {"targets_per_episode": 1, "rivals": False}
BASELINES = {"frequency baseline", "frozen-encoder baseline"}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request, tmp_path):
    """Unpacks that format's files into tmp_path."""
    shutil.unpack_archive(STORED / f"format{request.param}.zip", tmp_path)
    return request.param


def load_trial_run(trial, directory):
    files = "encoder", "taxonomy", "train"
    paths = {name: str(directory / Path(getattr(trial.settings, name)).name) for name in files}
    settings = Settings(**trial.settings.to_json() | paths)
    return settings, load_inputs(settings, load_dataset(settings))


def test_a_stored_study_has_its_results_and_a_report(version, tmp_path):
    repository = open_repository(tmp_path / "mlruns", "old")
    expected, actual = json.loads((tmp_path / "status.json").read_text()), study_to_json(repository)
    for old, new in zip(expected["trials"], actual["trials"], strict=True):
        assert all(new[key] == old[key] for key in ("state", "searched", "metrics", "epochs"))
        assert old["params"].items() <= new["params"].items()
    assert set(actual["baselines"]) == BASELINES
    *_, html_path = write_report(repository, tmp_path / "report.html")
    assert "Predicted " in html_path.read_text(encoding="utf-8")


def test_a_stored_model_gives_the_predictions_that_it_did(version, tmp_path):
    expected = (STORED / f"format{version}.predictions.jsonl").read_text().splitlines()
    actual = summarize_predictions(tmp_path / "model")
    changed = [pair for pair in zip(expected, actual, strict=True) if pair[0] != pair[1]]
    assert len(changed) <= 1, changed  # Another CPU's rounding may reorder a near tie.


def test_a_stored_checkpoint_resumes_with_the_features_that_it_had(version, tmp_path):
    repository = open_repository(tmp_path / "mlruns", "old")
    finished, _, interrupted = repository.list_trials()
    directory = checkpoints.get_study_directory(repository)
    checkpoint_file = CheckpointFile(directory, checkpoints.get_checkpoint_file_name(2))
    trainer = Trainer(*load_trial_run(interrupted, tmp_path), checkpoint_file)
    assert trainer.history[: len(interrupted.epochs)] == [e.metrics for e in interrupted.epochs]
    assert 1 < len(trainer.history) < trainer.settings.epochs
    actual = trainer.run_to_completion().model.get_calibration().to_json()["blend"]
    stored = checkpoints.read_result(repository, finished).metadata["model"]["calibration"]["blend"]
    assert {task: set(weights) for task, weights in actual.items()} == {
        task: set(weights) for task, weights in stored.items()
    }


def test_a_stored_study_keeps_the_defaults_that_it_ran_with(version, tmp_path):
    defaults = get_stored_defaults(Store(tmp_path / "mlruns"), "old", None)
    sampler = get_sampler(Store(tmp_path / "mlruns"), "old")
    assert sampler == ("gp" if version > 5 else "tpe")
    space = load_space(tmp_path / "old.yaml", {}, defaults, sampler)
    assert space.list_changes(open_repository(tmp_path / "mlruns", "old").space) == []
    assert space.fixed["extra_evidence"] == (version > 1)
    assert space.fixed["max_examples"] == (300 if version > 1 else None)
    assert bool(space.dev_folds) == (version > 5)
    assert space.fixed["word_traits"] == (version > 3)


@pytest.mark.parametrize(
    ("objective", "is_redefined"),
    [
        ("dev/hierarchy/score", False),
        ("dev/hypernym/beta_0.5/mrr", False),
        ("dev/hypernym/beta_0.5/wu_palmer", True),
        ("dev/new_sense/f1", True),
    ],
)
def test_an_earlier_trial_is_not_ranked_by_a_redefined_metric(
    version, tmp_path, objective, is_redefined
):
    trials = open_repository(tmp_path / "mlruns", "old").list_trials()
    assert bool(trials[0].list_redefined_metrics([objective])) == (is_redefined and version < 5)
    assert bool(format_earlier_release_note(trials)) == (version < 5)


def test_a_study_with_a_redefined_objective_prints_a_command_to_continue(tmp_path):
    shutil.unpack_archive(STORED / "format4.zip", tmp_path)
    study = open_repository(tmp_path / "mlruns", "old").optuna_study
    objective = {"objective": ["dev/hypernym/mrr"]}
    study.set_user_attr("space", study.user_attrs["space"] | objective)
    space = tmp_path / "old.yaml"
    space.write_text(json.dumps(json.loads(space.read_text()) | objective))
    arguments = "--space", space.name, "--dry-run"
    error = run_module("study.launch", *arguments, cwd=tmp_path, status=2).stderr
    assert "dev/hypernym/mrr: an earlier release" in error
    command = shlex.split(error.splitlines()[-1])
    assert "Study old_2 (new)" in run_module(*command[2:], cwd=tmp_path).stdout


def set_stored_settings(directory, **values):
    """As if the study had been run with them."""
    study = open_repository(directory / "mlruns", "old").optuna_study
    space, path = study.user_attrs["space"], directory / "old.yaml"
    study.set_user_attr("space", space | {"fixed": space["fixed"] | values})
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"fixed": document["fixed"] | values}))


def test_a_study_with_obsolete_episodes_gets_no_new_runs(tmp_path):
    shutil.unpack_archive(STORED / "format5.zip", tmp_path)
    old = open_repository(tmp_path / "mlruns", "old")
    arguments = "--space", "old.yaml", "--trials", 3, "--dry-run"
    error = run_module("study.launch", *arguments, cwd=tmp_path, status=2).stderr
    assert "n_c also set the number of steps" in error
    command = shlex.split(error.splitlines()[-1])
    assert "Study old_2 (new)" in run_module(*command[2:], cwd=tmp_path).stdout

    with pytest.raises(InputError, match=r"--space \S+space\.yaml .* --from old") as info:
        replicate_study(old, 1, 2, Placement())
    assert Path(shlex.split(str(info.value).splitlines()[-1])[4]).is_file()

    new = StudyRepository.create_study(old.store, "new", old.space, old.attributes["fingerprints"])
    copy_compatible_trials(new, old)
    assert not new.list_trials()
    assert open_repository(tmp_path / "mlruns", "old").attributes["format"] == 5


def test_a_finished_study_with_obsolete_episodes_opens_but_does_not_grow(tmp_path):
    shutil.unpack_archive(STORED / "format5.zip", tmp_path)
    old = open_repository(tmp_path / "mlruns", "old")
    old.finish_trial(old.list_trials()[2], old.list_trials()[1].outcome)
    assert find_resumable_study(old.store, "old", old.space)
    with pytest.raises(InputError, match="cannot be ranked with new ones"):
        find_resumable_study(old.store, "old", replace(old.space, trials=9))


@pytest.mark.parametrize("is_thesis", [False, True])
def test_n_c_and_the_strategy_are_unknown_unless_the_episodes_were_the_thesiss(tmp_path, is_thesis):
    def evaluate_params(params):
        return 0.5 + params["n_c"] / 1000 + params["box_dim"] / 10 + random.Random(
            str(params)
        ).random() / 1000, 0

    search = {"box_dim": [2, 4], "n_c": [64, 256], "strategy": ["random", "neighbors"]}
    fixed = THESIS_EPISODES if is_thesis else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("study.storage.repository.FORMAT_VERSION", 5)
        repository = simulate_study(
            tmp_path, search, evaluate_params, fixed, factors=[*search], trials=32
        )
    status = study_to_json(repository)
    outcomes = {(e["setting"], e["outcome"]) for e in status["effects"]}
    assert ("box_dim", "worse") in outcomes and (("n_c", "worse") in outcomes) == is_thesis
    assert ({o for name, o in outcomes if name != "box_dim"} == {"unknown"}) != is_thesis
    assert sum("unknown, because an earlier" in text for text in status["findings"]) == 2 * (
        not is_thesis
    )


def test_a_finished_study_from_before_arms_stays_finished(tmp_path):
    search = {"n_s": [1, 2], "n_q": {"values": [1, 2], "when": {"n_s": 1}}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("study.search.design.list_arms", list_separate_arms)
        options = {"fixed": {"dev_fold": 0, "epochs": 1}, "factors": [*search], "trials": 15}
        study = simulate_study(tmp_path, search, lambda _: (0.5, 0), **options).optuna_study
    design = {k: value for k, value in study.user_attrs["design"].items() if k != "has_arms"}
    study.set_user_attr("design", design)
    assert not study_to_json(open_repository(tmp_path / "store", "s"))["progress"]["provisional"]


@pytest.mark.slow
def test_a_stored_study_resumes_and_initialises_another(version, tmp_path):
    if version < 6:
        set_stored_settings(tmp_path, **THESIS_EPISODES)
    store, log = tmp_path / "mlruns", EpochLog(tmp_path / "log", delay_seconds=0)
    stored_epoch_count = len(open_repository(store, "old").list_trials()[2].epochs)
    run_module("study.launch", "--space", "old.yaml", "--trials", 3, env=log.env, cwd=tmp_path)
    check_invariants(store, "old", 3)
    assert version > 5 or {t.dev_fold for t in open_repository(store, "old").list_trials()} == {0}
    assert open_repository(store, "old").attributes["format"] == FORMAT_VERSION
    # With other settings, the stored checkpoint is another run's.
    assert version < 6 or int(log.entries[0][1]) > stored_epoch_count > 1
    assert {run.data.tags.get("baseline") for run in list_mlflow_runs(store, "old")} > BASELINES
    options = "--space", "old.yaml", "--name", "new", "--from", "old", "--trials", 1
    assert "3 of old's 3" in run_module("study.launch", *options, cwd=tmp_path).stderr


def test_every_general_setting_has_a_value_for_format_1(tmp_path):
    shutil.unpack_archive(STORED / "format1.zip", tmp_path)
    assert set(Settings.model_fields) - {*FILE_KEYS} <= set(
        open_repository(tmp_path / "mlruns", "old").space.fixed
    )


def test_a_model_from_a_later_release_is_refused(tmp_path):
    shutil.unpack_archive(STORED / "format1.zip", tmp_path)
    (tmp_path / "model" / "model.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(RunError, match="Upgrade"):
        read_model_directory(tmp_path / "model")


def test_a_store_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "store.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(RunError, match="Upgrade"):
        Store(tmp_path).list_studies()


@pytest.mark.parametrize("name", ["format4.zip", "format5.zip"])
def test_an_earlier_trial_exports_even_if_its_data_is_now_read_differently(tmp_path, name):
    shutil.unpack_archive(STORED / name, tmp_path)
    repository = open_repository(tmp_path / "mlruns", "old")
    paths = {name: str(tmp_path / name) for name in ("encoder", "taxonomy.csv", "sentences.csv")}
    fixed = dict(zip(("encoder", "taxonomy", "train"), paths.values(), strict=True))
    repository.space = replace(repository.space, fixed=repository.space.fixed | fixed)
    repository.attributes["fingerprints"] = {" with documents": "of an earlier reading"}
    trial = repository.list_trials()[0]
    checkpoints.get_study_directory(repository).delete_file(checkpoints.get_result_file_name(0))
    result = load_result(repository, trial)
    export_trial(
        repository, trial, result, load_full_model(repository, trial, result), tmp_path / "m"
    )
    assert not any(line.startswith("[null") for line in summarize_predictions(tmp_path / "m"))
    assert checkpoints.read_result(repository, trial) is None
