"""A fine-tuning step at the thesis's size, against the straightforward trainer."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from benchmarks.straightforward import StraightforwardTrainer
from benchmarks.timing import BenchmarkResult, measure_seconds
from core.config.settings import Settings
from core.data.build import load_dataset
from core.training.episodes import Episode
from core.training.inputs import Inputs, load_inputs
from core.training.optimization import OptimizationLoop
from core.training.trainer import Trainer
from core.utils import hardware

THESIS = Settings(
    train_layers="all", pooling="last", hidden=0, box_dim=128, n_c=128, n_s=5, n_q=20,
    targets_per_episode=1, rivals=False, negative_weight=None, parent_weight=0, sense_weight=0,
    max_examples=None,
)  # fmt: skip
CPU_N_C = 32
"""At the thesis's 128, the straightforward trainer's activations exceed most machines' memory."""
EPISODE_COUNT = 5


def sample_episodes(settings: Settings, inputs: Inputs) -> Iterator[Episode]:
    loop = _create_optimization_loop(settings.model_copy(update={"train_layers": 0}), inputs)
    return loop.sampler.sample_epoch(np.random.default_rng(0))


def _create_optimization_loop(settings: Settings, inputs: Inputs) -> OptimizationLoop:
    """Through a Trainer, which on a GPU also selects deterministic algorithms."""
    return Trainer(settings, inputs).loop


def measure_step(inputs: Inputs | None = None) -> Iterator[BenchmarkResult]:
    """The median ratio over the same episodes. The default inputs are living_thing.n.01."""
    inputs = inputs or load_inputs(THESIS, load_dataset(THESIS))
    device = hardware.get_default_device()
    is_gpu = device.type == "cuda"
    settings = THESIS if is_gpu else THESIS.model_copy(update={"n_c": CPU_N_C})
    warm_up_settings = settings if is_gpu else THESIS.model_copy(update={"n_c": 4})
    warm_up = next(sample_episodes(warm_up_settings, inputs))
    episodes = list(islice(sample_episodes(settings, inputs), 1, 1 + EPISODE_COUNT))

    def measure_steps(trainer: StraightforwardTrainer | OptimizationLoop) -> list[float]:
        trainer.train_step(warm_up)
        return [measure_seconds(partial(trainer.train_step, episode)) for episode in episodes]

    baseline = measure_steps(StraightforwardTrainer(settings, inputs, device))
    seconds = measure_steps(_create_optimization_loop(settings, inputs))
    detail = (
        f"{np.median(seconds):.3g} s against {np.median(baseline):.3g} s at N_C {settings.n_c}, "
        f"in {hardware.get_compute_dtype(device)}"
    )
    ratio = float(np.median(np.divide(baseline, seconds)))
    yield BenchmarkResult(f"a fine-tuning step, {device.type}", ratio, 20 if is_gpu else 15, detail)


def measure_step_memory(inputs: Inputs) -> BenchmarkResult:
    """On a GPU, for an epoch's largest episode."""
    largest = max(sample_episodes(THESIS, inputs), key=lambda episode: len(episode.rows))
    loop = _create_optimization_loop(THESIS, inputs)
    torch.cuda.reset_peak_memory_stats()
    for _ in range(2):
        loop.train_step(largest)
    peak = torch.cuda.max_memory_allocated() / 1e9
    return BenchmarkResult("fine-tuning within 16 GB", 16 / peak, 1, f"{peak:.1f} GB at most")
