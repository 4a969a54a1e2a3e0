"""A benchmark's result, and wall-clock timing."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class BenchmarkResult:
    name: str
    ratio: float
    """Oriented so that it meets `target` by being at least that."""
    target: float
    detail: str


def measure_seconds(action: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the fastest of the repeats."""

    def read_clock() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    durations = []
    for _ in range(repeat_count):
        start_time = read_clock()
        action()
        durations.append(read_clock() - start_time)
    return min(durations)
