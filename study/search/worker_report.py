"""The message that a worker sends to the scheduler after each step of a trial."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class WorkerReport:
    kind: Literal["epoch", "refit_epoch", "complete", "failed", "storage_error"]
    epoch: int = 0
    """The finished epoch for `epoch`, and the selected epoch for `complete`."""
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    reason: str = ""
    seconds: float = 0.0
