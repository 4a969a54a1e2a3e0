"""A run's metrics by epoch, the false containment constraint, and the selection of an epoch."""

from core.config.settings import Settings
from core.evaluation.metric import Metrics
from core.evaluation.registry import FALSE_CONTAINMENT, get_selection_metric, get_sign

History = list[Metrics]
"""Epoch n is at index n - 1. An epoch that was not evaluated has no `dev/...`."""


def compute_constraint_violation(metrics: Metrics, settings: Settings) -> float:
    """Return false containment minus its limit. An epoch is feasible if this is at most 0."""
    return metrics.get(FALSE_CONTAINMENT, 0.0) - settings.max_false_containment


def select_best_epoch(history: History, settings: Settings) -> int | None:
    """Return the best feasible epoch on dev or, if there is none, the least infeasible one."""
    name = get_selection_metric(settings)
    sign = get_sign(name)

    def get_sort_key(epoch: int) -> tuple[float, float]:
        metrics = history[epoch - 1]
        return -max(compute_constraint_violation(metrics, settings), 0), sign * metrics[name]

    evaluated = [epoch for epoch, metrics in enumerate(history, 1) if name in metrics]
    return max(evaluated, key=get_sort_key, default=None)
