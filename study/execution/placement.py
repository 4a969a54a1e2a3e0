"""The command-line options for where trials run and where their checkpoints go."""

import argparse
import os
import re
from dataclasses import dataclass
from pathlib import Path

from core.utils.cli import parse_positive_integer
from core.utils.errors import InputError


@dataclass(frozen=True)
class Placement:
    """Where trials run. It affects speed, but never a setting."""

    address: str | None = None
    cpus: int | None = None
    gpus: float | None = None
    parallel: int | None = None

    def __post_init__(self) -> None:
        if "://" in (self.address or ""):
            raise InputError(
                f"--address {self.address}: give the head node's HOST:PORT, or `auto` on a node. "
                "From outside the cluster, use `ray job submit`."
            )
        for name, count in (("cpus", self.cpus), ("parallel", self.parallel)):
            if count is not None and (type(count) is not int or count < 1):
                raise InputError(f"{name}: must be a positive integer, not {count!r}.")
        if self.gpus is not None and not (0 <= self.gpus <= 1):
            raise InputError(f"--gpus {self.gpus:g}: a trial uses one GPU or a fraction of one.")

    def limit_concurrency(self, slot_count: int) -> int:
        return min(slot_count, self.parallel or slot_count)


def add_placement_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where trials run")
    group.add_argument("--address", help="a Ray cluster to join (default: RAY_ADDRESS, else none)")
    group.add_argument("--cpus", type=parse_positive_integer, metavar="N", help="cores per trial")
    group.add_argument("--gpus", type=float, metavar="X", help="GPUs per trial: 0, a fraction or 1")
    group.add_argument(
        "--parallel", type=parse_positive_integer, metavar="N", help="maximum concurrent trials"
    )


def parse_placement(
    address: str | None, cpus: int | None, gpus: float | None, parallel: int | None
) -> Placement:
    address = address or os.environ.get("RAY_ADDRESS") or None
    return Placement(None if address == "local" else address, cpus, gpus, parallel)


def parse_checkpoint_root(text: str | None) -> str | None:
    if not text:
        return None
    if "://" not in text:
        return str(Path(text).expanduser().absolute())
    if re.match(r"\w+://[^/]*@", text):
        raise InputError(
            "--checkpoints: the URI must not contain credentials. Set AWS_* on every node instead."
        )
    if not text.startswith(("s3://", "gs://")):
        raise InputError(f"--checkpoints {text}: give a path or an s3:// URI.")
    return text
