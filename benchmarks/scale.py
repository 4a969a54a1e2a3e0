"""How testing grows with the number of senses. Each size has one core and its own process."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch

from benchmarks.timing import BenchmarkResult, measure_seconds
from core.config.settings import Settings
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer

ENTITY_SENSE_COUNT, ENTITY_EXAMPLE_COUNT = 12_778, 85_038
MAX_GROWTH = 15


def _measure_testing(scale: int) -> float:
    """On synthetic data `scale` times the size of entity.n.01. It includes the baselines."""
    inputs = create_frozen_inputs(ENTITY_SENSE_COUNT * scale, ENTITY_EXAMPLE_COUNT * scale)
    torch.set_num_threads(1)
    trainer = Trainer(Settings(epochs=1), inputs, device=torch.device("cpu"))
    list(trainer.train_epochs())
    return measure_seconds(lambda: trainer.run_to_completion().to_archive())


def measure_scaling() -> Iterator[BenchmarkResult]:
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        small, large = pool.map(_measure_testing, (1, 10))
    name = f"testing ten times entity.n.01 within {MAX_GROWTH} times the time"
    detail = f"{large:.3g} s against {small:.3g} s"
    yield BenchmarkResult(name, MAX_GROWTH * small / large, 1, detail)
