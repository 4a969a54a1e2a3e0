"""What must hold of a finished study after any fault. It is also a command, for other hosts."""

import json
import sys
from pathlib import Path

from optuna.trial import TrialState

from study.analysis.progress import get_progress
from study.search.ranking import find_winner, select_retained_trials
from study.storage.checkpoints import get_result_file_name, get_study_directory
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.tracking.client import open_client


def open_repository(store_path, name):
    return StudyRepository(Store(Path(store_path)), name)


def list_mlflow_runs(store_path, name):
    client = open_client(Store(Path(store_path)))
    return client.search_runs([client.get_experiment_by_name(name).experiment_id])


def check_invariants(store_path, name, budget):
    """Return each trial's parameters, state and metrics, to compare with another study's.

    `budget` is the expected number of trials before the replicates.
    """
    repository = open_repository(store_path, name)
    trials = repository.list_trials()
    trial_count = budget + sum(trial.phase == "replicate" for trial in trials)
    assert not (repository.space.replicate and get_progress(repository, trials).is_provisional)
    assert [trial.number for trial in trials] == list(range(trial_count))
    assert not any(trial.optuna_trial.state == TrialState.RUNNING for trial in trials)
    assert len({json.dumps(trial.params, sort_keys=True) for trial in trials}) == trial_count

    client, runs = open_client(repository.store), list_mlflow_runs(store_path, name)
    assert not any(run.info.status == "RUNNING" for run in runs)
    assert len(runs) == 1 + len(repository.baselines) + trial_count
    (parent,) = (run for run in runs if run.data.tags["record.key"] == "study")
    children = sorted(
        (run for run in runs if "trial" in run.data.tags), key=lambda r: int(r.data.tags["trial"])
    )
    assert [int(run.data.tags["trial"]) for run in children] == list(range(trial_count))
    for trial, run in zip(trials, children, strict=True):
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.tags["state"] == trial.status
        assert run.data.params["seed"] == str(trial.settings.seed)
        for metric in ("train/loss", "dev/hierarchy/score"):
            logged = client.get_metric_history(run.info.run_id, metric)
            assert sorted((row.step, row.value) for row in logged) == [
                (step, epoch.metrics[metric]) for step, epoch in enumerate(trial.epochs, 1)
            ]
        test_rows = client.get_metric_history(run.info.run_id, "test/hypernym/mrr")
        assert len(test_rows) == (trial.state == "complete")
        assert trial.state != "complete" or len(trial.epochs) == trial.settings.epoch_count
    expected_files = set(map(get_result_file_name, select_retained_trials(trials)))
    files = set(get_study_directory(repository).list_files())
    # A result that rose into the best few when others' means fell has already lost its models.
    assert files == expected_files or (repository.space.factors and files < expected_files)
    winner = find_winner(trials)
    assert not winner or get_result_file_name(winner.trial.number) in files
    return [
        [t.params, t.state, t.phase, t.metrics, [epoch.metrics for epoch in t.epochs]]
        for t in trials
    ]


if __name__ == "__main__":
    print(json.dumps(check_invariants(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
