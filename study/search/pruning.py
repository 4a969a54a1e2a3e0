"""The pruning rule: stop a searched trial whose best so far is in the worst quarter."""

import numpy as np

from core.evaluation.metric import Metrics
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE, get_sign
from study.search.ranking import get_signed_objectives
from study.spaces.space import Space
from study.storage.trial import Trial

MIN_COMPLETE_TRIALS = 3
WARM_UP_FRACTION = 0.2
PRUNED_PERCENTILE = 25
"""Scores vary between epochs about as much as between settings, so a median prunes good trials."""


def compute_pruning_value(space: Space, history: list[Metrics]) -> float | None:
    """Return the best objective so far, or None with several, or if the last was not evaluated.

    False containment is subtracted from the hierarchy score, which alone favours the overlapping
    regions of early epochs.
    """
    objective = space.objective[0]
    if len(space.objective) > 1 or objective not in history[-1]:
        return None
    weight, sign = objective == HIERARCHY_SCORE, get_sign(objective)
    values = (
        m[objective] - weight * m.get(FALSE_CONTAINMENT, 0) for m in history if objective in m
    )
    return sign * max(sign * value for value in values)


def should_prune(trial: Trial, trials: list[Trial]) -> bool:
    """It is compared with the trials on its own dev fold. If it beats them all, it is kept."""
    space, epoch_count = trial.space, trial.settings.epoch_count
    step = trial.optuna_trial.last_step
    if not space.is_pruned or trial.phase != "search" or step is None or step == epoch_count:
        return False
    trials = [t for t in trials if t.state == "complete" and t.dev_fold == trial.dev_fold]
    objectives = get_signed_objectives(trial.metrics, space)
    if trial.is_feasible and all(
        objectives > get_signed_objectives(other.metrics, space)
        for other in trials
        if other.status == "complete"
    ):
        return False
    values = [
        get_sign(space.objective[0]) * value
        for other in (trial, *trials)
        if (value := other.optuna_trial.intermediate_values.get(step)) is not None
    ]
    is_comparable = len(values) > MIN_COMPLETE_TRIALS
    is_warmed_up = step >= max(2, round(WARM_UP_FRACTION * epoch_count))
    return (
        is_comparable
        and is_warmed_up
        and bool(values[0] < np.percentile(values[1:], PRUNED_PERCENTILE))
    )
