"""How preparing an ontology grows with its number of terms."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.release import CHECKOUT
from benchmarks.timing import BenchmarkResult
from core.utils.errors import RunError

TERM_COUNTS = (25_000, 100_000)
MAX_GROWTH = 5
"""For four times the terms."""


def _write_ontology(path: Path, term_count: int) -> None:
    """A random tree, in which one term in ten has a second parent."""
    rng = random.Random(0)
    with path.open("w") as file:
        for term in range(term_count):
            words = " ".join(f"word{rng.randrange(20_000)}" for _ in range(15))
            file.write(f'[Term]\nid: X:{term}\nname: term {term}\ndef: "{words}" []\n')
            for _ in range(min(term, 1 + (term % 10 == 0))):
                file.write(f"is_a: X:{rng.randrange(term)}\n")


def _measure_preparation(term_count: int) -> tuple[float, float]:
    """Return its seconds and its peak memory in MB, from an empty cache."""
    with tempfile.TemporaryDirectory() as directory:
        _write_ontology(path := Path(directory, "terms.obo"), term_count)
        command = [sys.executable, "-m", "core.prepare", "--set", f"taxonomy={path}"]
        start_time, env = time.perf_counter(), os.environ | {"PROTOBOX_CACHE": directory}
        process = subprocess.Popen(command, cwd=CHECKOUT, env=env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RunError(f"{command} failed.")
        return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def measure_growth() -> Iterator[BenchmarkResult]:
    small, large = map(_measure_preparation, TERM_COUNTS)
    for quantity, unit, a, b in zip(("time", "memory"), ("s", "MB"), small, large, strict=True):
        name = f"core.prepare of four times the terms within {MAX_GROWTH} times the {quantity}"
        yield BenchmarkResult(name, MAX_GROWTH * a / b, 1, f"{b:.3g} {unit} against {a:.3g} {unit}")
