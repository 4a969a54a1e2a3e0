"""The types of the metric registry's entries. Importing them does not import PyTorch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from core.utils.arrays import Array

if TYPE_CHECKING:
    from core.evaluation.hierarchy import PairContainments
    from core.evaluation.items import EvaluationItems
    from core.inference.calibration.probabilities import Probabilities
    from core.inference.queries import TaskPredictions

Metrics = dict[str, float]
"""Values by full name, such as dev/wsd/accuracy."""
Ratio = tuple[Array, Array]
"""Each example's term of a metric's numerator and of its denominator."""
ItemKind = Literal[
    "examples",
    "wsd",
    "wsd_rare",
    "new_sense",
    "new_sense_new",
    "hypernym",
    "hierarchy_pairs",
    "sibling_pairs",
]
"""Keys of `count_items`."""


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    """`task/metric`, without the split."""
    direction: Literal["maximize", "minimize"]
    item_kind: ItemKind
    """The metric can be an objective only if dev has items of this kind."""
    title: str | None = None
    """The header of its column in summary tables. None omits it from them."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9_]+/[a-z0-9_]+", self.name):
            raise ValueError(
                f"A metric's name must be task/metric in lower case, not {self.name!r}."
            )
        if self.item_kind not in get_args(ItemKind):
            raise ValueError(f"{self.name}: item_kind must be one of {get_args(ItemKind)}.")


@dataclass(frozen=True, kw_only=True)
class TaskMetric(Metric):
    """A fraction: a ratio of two sums over examples, which gives it a bootstrap interval."""

    compute_ratio: Callable[["EvaluationItems", "TaskPredictions"], Ratio]
    is_test_only: bool = False


@dataclass(frozen=True, kw_only=True)
class HierarchyMetric(Metric):
    """It exists only for a geometry with containment."""

    compute_value: Callable[["PairContainments"], float | None]
    """Returns None if the split has no suitable pairs."""


@dataclass(frozen=True, kw_only=True)
class CalibrationMetric(Metric):
    """It exists only on test, because the probabilities are fitted on dev."""

    select_outcomes: Callable[["EvaluationItems", "Probabilities"], tuple[Array, Array]]
    """Returns each item's probability of an event, and whether that occurred."""
