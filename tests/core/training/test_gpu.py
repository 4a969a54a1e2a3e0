"""CUDA gives the CPU's results. These tests need no Ray, NLTK or download."""

from itertools import islice

import numpy as np
import pytest
import torch

from benchmarks.synthetic import create_fine_tuning_inputs
from core.config.settings import Settings
from core.geometry.boxes.pairwise import compute_pairwise_log_containment
from core.training.checkpoints import CheckpointFile
from core.training.trainer import Trainer
from core.utils.files import StorageDirectory
from tests.support.gradients import check_checkpointed_gradients

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CPU, CUDA = torch.device("cpu"), torch.device("cuda")


@pytest.mark.parametrize("temperature", [1e-4, 0.05, 1])
def test_containment(temperature):
    boxes = torch.rand(80, 16, generator=torch.Generator().manual_seed(0)) * 3 + 0.1

    def compute_on(device):
        x = boxes.to(device, copy=True).requires_grad_()
        log_p = torch.stack(compute_pairwise_log_containment(x[:30], x[30:], temperature))
        return log_p.cpu(), torch.autograd.grad(log_p.mean(), x)[0].cpu()

    torch.testing.assert_close(compute_on(CUDA), compute_on(CPU), rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"learn_novelty": True, "rule": "discourse"},
        {"train_layers": 2},
        {"train_layers": "all"},
        {"model": "metricwsd"},
        {"model": "cones"},
        {"model": "gaussians"},
    ],
    ids=str,
)
def test_training_and_evaluation(prepare_run, corpus_with_documents, full_precision, changes):
    settings, inputs = prepare_run(dropout=0, epochs=1, train=corpus_with_documents, **changes)
    if weights := inputs.encoder_weights:
        weights.metadata.update(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    cpu, cuda = (Trainer(settings, inputs, device=device) for device in (CPU, CUDA))
    expected = cpu.run_to_completion().test.metrics
    assert cuda.run_to_completion().test.metrics == pytest.approx(expected, abs=0.1)
    assert cuda.history[0]["train/loss"] == pytest.approx(cpu.history[0]["train/loss"], rel=1e-2)


@pytest.mark.parametrize("train_layers", [2, "all"])
def test_gradient_checkpointing_with_dropout(
    prepare_run, full_precision, monkeypatch, train_layers
):
    """The CPU draws other dropout masks, so the reference is CUDA without checkpointing."""
    check_checkpointed_gradients(*prepare_run(train_layers=train_layers), CUDA, monkeypatch)


def test_a_resumed_run_equals_an_uninterrupted_one(prepare_run, tmp_path):
    run = prepare_run(train_layers="all")
    checkpoint_file = CheckpointFile(StorageDirectory(str(tmp_path)), "run")
    next(Trainer(*run, checkpoint_file, CUDA).train_epochs())
    resumed, uninterrupted = (
        Trainer(*run, file, CUDA).run_to_completion().test.metrics
        for file in (checkpoint_file, None)
    )
    assert resumed == uninterrupted


def test_full_fine_tuning_at_the_thesis_size_fits_in_16_gb():
    settings = Settings(
        train_layers="all", box_dim=128, n_c=128, n_s=5, n_q=20, targets_per_episode=1
    )
    loop = Trainer(settings, create_fine_tuning_inputs(200, 20_000), device=CUDA).loop
    torch.cuda.reset_peak_memory_stats()
    for episode in islice(loop.sampler.sample_epoch(np.random.default_rng(0)), 3):
        loop.train_step(episode)
    assert torch.cuda.max_memory_allocated() < 14e9
