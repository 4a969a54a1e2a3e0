"""Running the same command in this checkout and in the last release."""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from core.utils.errors import RunError

CHECKOUT = Path(__file__).parents[1]
RELEASE_COMMIT = "b5a30c4"


class CommandTimes(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    """Of the command and the processes that it waited for."""
    lines: list[tuple[float, str]]
    """Its output, with the time at which each line appeared."""


@cache
def _extract_release() -> tempfile.TemporaryDirectory[str]:
    directory = tempfile.TemporaryDirectory()
    archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        raise RunError(f"The benchmarks need a clone that has the commit {RELEASE_COMMIT}.")
    subprocess.run(["tar", "-x", "-C", directory.name], input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", directory.name], check=True)
    return directory


def list_versions() -> tuple[Path, Path]:
    """Return the directories of the release and of this checkout."""
    return Path(_extract_release().name), CHECKOUT


def time_module(version: Path, *arguments: object, **environment: object) -> CommandTimes:
    command = [sys.executable, "-m", *map(str, arguments)]
    variables = {name: str(value) for name, value in environment.items()}
    variables |= {"PYTHONPATH": str(version), "PYTHONUNBUFFERED": "1"}
    start_time, start_usage = time.perf_counter(), os.times()
    with subprocess.Popen(
        command,
        cwd=version,
        env=os.environ | variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or ()]
    if process.returncode:
        raise RunError(f"{command} failed:\n{''.join(line for _, line in lines[-20:])}")
    usage = os.times()
    cpu_seconds = usage.children_user + usage.children_system
    cpu_seconds -= start_usage.children_user + start_usage.children_system
    return CommandTimes(time.perf_counter() - start_time, cpu_seconds, lines)


def compute_medians(samples: list[list[float]]) -> list[float]:
    """`samples` is [round, version]. Alternating the versions spreads a shared machine's noise."""
    return [median(column) for column in zip(*samples, strict=True)]
