"""Which metrics can be compared between runs that differ in a setting."""

from collections.abc import Sequence

from core.evaluation.registry import SCALE_DEPENDENT_METRICS, get_metric
from core.migrations import OBSOLETE_EPISODE_REASON
from study.spaces.space import EVALUATION_SETTINGS, Space
from study.storage.trial import Trial


def have_fixed_items(metric: str, trial: Trial) -> bool:
    """Return whether its items are the same whichever examples the run was trained on.

    A task's items are not: whether a sense is new, for example, depends on the training senses.
    """
    has_own_pairs = trial.settings.inventory_kind != "terms"
    is_hierarchy = get_metric(metric).item_kind == "hierarchy_pairs" and has_own_pairs
    return metric.startswith("test/") and (is_hierarchy or metric.endswith("/official_f1"))


def find_untestable_metrics(
    space: Space, trials: Sequence[Trial], names: Sequence[str], metrics: Sequence[str]
) -> dict[str, str]:
    """Return the reason by metric, for levels that differ in the settings `names`."""
    if not set(names).isdisjoint(EVALUATION_SETTINGS):
        return dict.fromkeys(metrics, "its levels are scored on different items")
    if any(name in trial.confounded_settings for trial in trials for name in names):
        return dict.fromkeys(metrics, OBSOLETE_EPISODE_REASON)
    reasons = {}
    if "model" in names and space.has_several_containment_scales:
        reasons = dict.fromkeys(SCALE_DEPENDENT_METRICS, "each geometry has its own scale of it")
    # Tuning may give a level its own value of `refit`. A block then has both.
    pairs = {(trial.settings.seed, trial.settings.refit) for trial in trials}
    has_mixed_block = len({seed for seed, _ in pairs}) < len(pairs)
    if trials and ("refit" in names or (has_mixed_block and "refit" not in space.factors)):
        reasons |= {
            metric: "a refit adds training senses, which changes the test items"
            for metric in metrics
            if metric.startswith("test/") and not have_fixed_items(metric, trials[0])
        }
    return reasons
