"""Which metrics can be compared between runs that differ in a setting."""

from collections.abc import Sequence

from core.evaluation.registry import SCALE_DEPENDENT_METRICS, get_metric
from core.migrations import OBSOLETE_EPISODE_FACTORS, OBSOLETE_EPISODE_REASON
from study.spaces.space import EVALUATION_SETTINGS, Space
from study.storage.trial import Trial


def have_fixed_items(metric: str, trial: Trial) -> bool:
    """Return whether its items are the same whichever examples the run was trained on.

    A task's items are not: whether a sense is new, for example, depends on the training senses.
    """
    has_own_pairs = trial.settings.inventory_kind != "terms"
    is_hierarchy = get_metric(metric).item_kind == "hierarchy_pairs" and has_own_pairs
    return metric.startswith("test/") and (is_hierarchy or metric.endswith("/official_f1"))


def find_reason_not_to_compare(
    space: Space, trials: Sequence[Trial], name: str, metric: str
) -> str:
    """Return why the levels of the factor `name` are not tested on `metric`, or ''."""
    if name in EVALUATION_SETTINGS:
        return "its levels are scored on different items"
    if name == "refit" and metric.startswith("test/") and not have_fixed_items(metric, trials[0]):
        return "a refit adds training senses, so its levels are tested on different items"
    if (
        name == "model"
        and metric in SCALE_DEPENDENT_METRICS
        and space.has_several_containment_scales
    ):
        return "each geometry has its own scale of containment"
    is_obsolete = name in OBSOLETE_EPISODE_FACTORS and any(t.has_obsolete_episodes for t in trials)
    return OBSOLETE_EPISODE_REASON if is_obsolete else ""
