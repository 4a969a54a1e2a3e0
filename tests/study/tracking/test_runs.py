import math
import shutil

import pytest

from core.evaluation.registry import (
    FALSE_CONTAINMENT,
    HIERARCHY_SCORE,
    PARAMETER_COUNT,
    STEPS_PER_EPOCH,
    STRATEGY_SHARE,
)
from study.analysis.run_annotations import annotate_configurations, annotate_study
from study.search.ranking import find_winner, rank_trials
from study.storage.trial import Outcome
from study.tracking.artifacts import log_winner_model
from study.tracking.client import open_client
from study.tracking.runs import DESCRIPTION_TAG, RunWriter
from study.workflows.tracker import write_runs
from study.workflows.ui import prepare_experiment
from tests.support.invariants import check_invariants, list_mlflow_runs, open_repository
from tests.support.processes import ROOT, get_status
from tests.support.simulation import open_simulated_study, run_simulated_trials, simulate_study


def log_runs(repository):
    writer = RunWriter(repository)
    write_runs(writer, repository.list_trials(), is_study_running=False)
    return writer


def search_trial_runs(writer, order):
    return writer.client.search_runs(
        [writer.experiment_id], "tags.trial LIKE '%'", order_by=[order]
    )


def test_mlflow_has_the_settings_metrics_baselines_and_artifacts(finished_store):
    check_invariants(finished_store, "toy", 7)
    runs, best = list_mlflow_runs(finished_store, "toy"), get_status("toy", finished_store)["best"]
    (logged,) = (run.data for run in runs if run.data.tags.get("trial") == str(best["number"]))
    for name in ("hierarchy/score", "wsd/accuracy", "new_sense/f1", "hypernym/beta_0.7/mrr"):
        assert logged.metrics[f"best/{name}"] == best["metrics"][f"dev/{name}"]
        assert {f"dev/{name}", f"test/{name}"} <= set(logged.metrics)
    for name, value in logged.metrics.items():
        assert (
            name in ("train/loss", PARAMETER_COUNT, STEPS_PER_EPOCH)
            or (-1 if "/gain/" in name else 0) <= value <= 1
        )
    assert logged.metrics[STEPS_PER_EPOCH] == 7 and logged.metrics[STRATEGY_SHARE] >= 0.5
    assert float(logged.params["lr"]) == best["params"]["lr"]
    assert {"data.fingerprint", "version.torch", "version.python"} <= set(logged.tags)
    assert float(logged.params["beta"]) == best["params"]["beta"]
    assert logged.tags["beta_candidates"] == "[0.5, 0.7, 0.9]"
    assert f"epoch {best['epoch']}," in logged.tags[DESCRIPTION_TAG]
    assert all("`best/` is dev" in run.data.tags[DESCRIPTION_TAG] for run in runs)
    baselines = {run.data.tags.get("baseline") for run in runs} - {None}
    assert baselines == {"frequency baseline", "frozen-encoder baseline"}
    artifacts = {path.name for path in finished_store.glob("artifacts/toy/*/artifacts/*")}
    assert artifacts >= {"space.yaml", "summary.txt", "toy.html", "winner"}


def test_no_order_of_a_best_metric_puts_an_infeasible_trial_above_a_feasible_one(tmp_path):
    def evaluate_params(params):
        size = params["box_dim"]
        return [1 / size] * 5, 0.5 / size

    sizes = [16, 32, 64, 2, 4, 128, 256, 512]
    start = [{"box_dim": size} for size in sizes[:5]]
    repository = simulate_study(
        tmp_path, {"box_dim": sizes}, evaluate_params, start=start, trials=8
    )
    writer, trials = log_runs(repository), repository.list_trials()
    assert {trial.status for trial in trials} == {"complete", "infeasible", "pruned"}
    for metric in ("score", "false_containment"):
        for direction in ("ASC", "DESC"):
            runs = search_trial_runs(writer, f"metrics.`best/hierarchy/{metric}` {direction}")
            assert [run.data.tags["feasible"] for run in runs] == ["true"] * 6 + ["false"] * 2
    runs = search_trial_runs(writer, "tags.ranking")
    assert [int(run.data.tags["trial"]) for run in runs] == [t.number for t in rank_trials(trials)]
    assert runs[-1].data.metrics["infeasible/hierarchy/false_containment"] == 0.25
    assert all((r.info.status == "KILLED") == ("pruned" in r.info.run_name) for r in runs)


def test_a_new_winner_replaces_the_previous_one_but_not_a_users_edits(tmp_path):
    sizes = [2, 4, 8]
    start = [{"box_dim": size} for size in sizes]
    repository = open_simulated_study(tmp_path, {"box_dim": sizes}, start=start)
    (model_directory := tmp_path / "model").mkdir()
    for number in range(3):
        run_simulated_trials(repository, lambda p: (p["box_dim"] / 10, 0), max_count=1)
        writer, winner = log_runs(repository), find_winner(repository.list_trials()).trial
        for _ in range(2):
            log_winner_model(writer, winner, model_directory, is_full_model=False)
        (model,) = writer.client.search_logged_models([writer.experiment_id])
        assert (model.tags["trial"], model.status) == (str(number), "READY")
        assert {m.key: m.value for m in model.metrics}["best/hierarchy/score"] == sizes[number] / 10
        if number == 0:
            writer.client.set_tag(writer.get_run_id(winner), DESCRIPTION_TAG, "my note")
            writer.client.update_run(writer.get_run_id(winner), name="my name")
    runs = search_trial_runs(writer, "tags.ranking")
    assert [run.info.run_name for run in runs] == ["#2 winner", "#1 complete", "my name"]
    descriptions = [run.data.tags[DESCRIPTION_TAG] for run in runs]
    assert ["ranks first" in text for text in descriptions] == [True, False, False]
    assert descriptions[2] == "my note"


def test_a_sync_skips_unchanged_trials_but_not_the_previous_winner(tmp_path):
    sizes = [4, 2, 8]
    start = [{"box_dim": size} for size in sizes]
    repository = simulate_study(
        tmp_path, {"box_dim": sizes}, lambda p: (p["box_dim"] / 10, 0), start=start
    )
    writer, trials = RunWriter(repository), repository.list_trials()
    write_runs(writer, trials, is_study_running=True, previous=trials[:2])
    runs = search_trial_runs(writer, "tags.ranking")
    assert [run.info.run_name for run in runs] == ["#2 leader", "#0 complete"]


def test_configurations_that_round_to_one_label_are_not_grouped(tmp_path):
    search = {"lr": [0.0010001, 0.0010002]}
    repository = simulate_study(tmp_path, search, lambda p: (0.5, 0), seed_count=2)
    runs = search_trial_runs(log_runs(repository), "tags.configuration")
    names = [run.data.tags["configuration"] for run in runs]
    assert names == ["lr=0.001"] * 2 + ["lr=0.001 (#2)"] * 2


def test_a_long_configuration_name_keeps_whole_settings_and_is_unique(tmp_path):
    search = {"box_dim": [2], "root": ["a" * 90, "a" * 91]}
    repository = simulate_study(tmp_path, search, lambda p: (0.5, 0))
    tags = annotate_configurations(repository.list_trials()).values()
    assert [tag["configuration"] for tag in tags] == ["box_dim=2 … (#0)", "box_dim=2 … (#1)"]


def test_a_sync_reorders_the_earlier_seeds_of_a_configuration_whose_mean_changed(tmp_path):
    repository = open_simulated_study(tmp_path, {"box_dim": [2, 4, 8]})
    writer, trials = RunWriter(repository), []
    for seed, (size, score) in enumerate([(2, 0.9), (4, 0.6), (8, 0.5), (4, 0.2)]):
        trial = repository.add_trial({"box_dim": size, "seed": seed}, "factorial")
        metrics = {HIERARCHY_SCORE: score, FALSE_CONTAINMENT: 0}
        previous = [*trials]
        trials.append(repository.finish_trial(trial, Outcome("complete", 1, metrics)))
        write_runs(writer, trials, is_study_running=True, previous=previous)
    runs = search_trial_runs(writer, "tags.mean_ranking")
    assert [run.data.params["box_dim"] for run in runs] == ["2", "8", "4", "4"]


@pytest.mark.parametrize(("refit", "expected"), [(False, {"best", "test"}), (True, {"test"})])
def test_a_logged_model_has_only_the_metrics_that_were_measured_on_it(tmp_path, refit, expected):
    repository = open_simulated_study(tmp_path, {"box_dim": [2]}, {"refit": refit})
    metrics = {HIERARCHY_SCORE: 0.5, FALSE_CONTAINMENT: 0, "test/wsd/accuracy": 0.7}
    trial = repository.add_trial({"box_dim": 2}, "search")
    winner = repository.finish_trial(trial, Outcome("complete", 1, metrics))
    writer = log_runs(repository)
    (model_directory := tmp_path / "model").mkdir()
    # The second replaces a model that has metrics, as an earlier release's full model does.
    for is_full_model, prefixes in ((False, expected), (True, set())):
        log_winner_model(writer, winner, model_directory, is_full_model)
        (model,) = writer.client.search_logged_models([writer.experiment_id])
        assert {metric.key.split("/")[0] for metric in model.metrics or ()} == prefixes
        assert ("includes the held-out examples" in model.tags[DESCRIPTION_TAG]) == is_full_model
    run = writer.client.get_run(writer.get_run_id(winner))
    assert run.data.metrics["test/wsd/accuracy"] == 0.7


def test_a_launch_logs_the_full_model_without_the_tested_models_metrics(finished_store):
    client = open_client(open_repository(finished_store, "toy").store)
    (model,) = client.search_logged_models([client.get_experiment_by_name("toy").experiment_id])
    assert [metric.key for metric in model.metrics] == [PARAMETER_COUNT]


@pytest.mark.parametrize("limit", [1.0, 0.0])
def test_the_ui_updates_an_earlier_releases_runs_in_place(tmp_path, limit):
    shutil.unpack_archive(ROOT / "tests" / "stored" / "format4.zip", tmp_path)
    repository = open_repository(tmp_path / "mlruns", "old")
    repository.space.fixed["max_false_containment"] = limit or 1e-9
    before = {run.info.run_id: run.data for run in list_mlflow_runs(tmp_path / "mlruns", "old")}
    (run_id,) = (key for key, data in before.items() if data.tags.get("trial") == "0")
    open_client(repository.store).set_tag(run_id, DESCRIPTION_TAG, "my note")
    prepare_experiment(repository)
    writer = RunWriter(repository)
    writer.client.set_tag(writer.parent_run_id, DESCRIPTION_TAG, "my summary")
    writer.log_study("complete", annotate_study("old", "complete", [], {}, {}))
    after = {run.info.run_id: run.data for run in list_mlflow_runs(tmp_path / "mlruns", "old")}
    assert before.keys() <= after.keys() and after[run_id].tags[DESCRIPTION_TAG] == "my note"
    assert after[writer.parent_run_id].tags["previous_description"] == "my summary"
    prefix = "best" if limit else "infeasible"
    score = before[run_id].metrics["best/hierarchy/score"]
    assert after[run_id].metrics[f"{prefix}/hierarchy/score"] == score
    assert math.isnan(after[run_id].metrics["best/hierarchy/score"]) == (not limit)
    assert all("mean_ranking" in data.tags for data in after.values() if "trial" in data.tags)
    assert sum(data.tags.get("is_winner") == "true" for data in after.values()) == limit
