"""A trial whose model is no longer stored is trained again on the device that it ran on."""

import shutil
from dataclasses import replace

import pytest
import torch

from study.search.ranking import find_winner
from study.storage import checkpoints
from study.storage.trial import Hardware
from study.workflows.export import load_result
from tests.support.invariants import open_repository


@pytest.fixture
def repository(finished_store, tmp_path):
    store, thread_count = tmp_path / "store", torch.get_num_threads()
    shutil.copytree(
        finished_store, store, ignore=shutil.ignore_patterns("checkpoints", "artifacts")
    )
    yield open_repository(store, "toy")
    torch.set_num_threads(thread_count)


def test_a_cpu_trial_is_trained_on_the_cpu_although_a_gpu_is_the_default(repository, monkeypatch):
    trial = find_winner(repository.list_trials()).trial
    if trial.hardware.device != "cpu":
        pytest.skip("the study ran on a GPU")
    assert trial.hardware == Hardware("cpu", thread_count=1)
    monkeypatch.setattr("core.utils.hardware.get_default_device", lambda: torch.device("cuda"))
    result = load_result(repository, trial)
    assert result.metadata["test"].items() <= trial.metrics.items()
    assert checkpoints.read_result(repository, trial).metadata["test"] == result.metadata["test"]


def test_a_model_with_other_metrics_is_never_stored(repository, monkeypatch, capsys):
    trial = find_winner(repository.list_trials()).trial
    attributes = trial.optuna_trial.user_attrs
    attributes["hardware"]["device"] = "cuda"
    attributes["outcome"]["metrics"]["test/hypernym/mrr"] += 0.01
    trial = replace(trial)  # Without its cached properties.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    checkpoints.write_result(repository, trial, load_result(repository, trial))
    assert checkpoints.read_result(repository, trial) is None
    message = " ".join(capsys.readouterr().err.split())
    assert "ran on cuda" in message and "does not store it" in message
