"""Ranking trials and configurations by their dev metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.evaluation.metric import Metrics
from core.evaluation.registry import get_sign
from study.search.fold_offsets import estimate_fold_offsets
from study.search.result import ConfigurationResult, group_results
from study.spaces.space import Space
from study.storage.trial import Trial

STATUS_ORDER = ("complete", "running", "pruned", "infeasible", "failed")
RETAINED_RESULT_COUNT = 3


def get_signed_objectives(metrics: Metrics, space: Space) -> list[float]:
    """Higher is better for each. A missing value is the worst."""
    return [
        get_sign(name) * metrics[name] if name in metrics else -float("inf")
        for name in space.objective
    ]


def _get_costs(result: Trial | ConfigurationResult, space: Space) -> list[float]:
    return [-value for value in get_signed_objectives(result.metrics, space)]


def _list_adjusted_costs(trials: Sequence[Trial]) -> list[tuple[list[float], ConfigurationResult]]:
    """Return each configuration's result, with its costs less the offsets of its runs' folds."""
    offsets, pairs = estimate_fold_offsets(trials), []
    for result in group_results(trials):
        costs = _get_costs(result, space := result.trial.space)
        if offsets:
            offset = np.mean([offsets[trial.dev_fold] for trial in result.runs], 0)
            costs = (costs + offset * [*map(get_sign, space.objective)]).tolist()
        pairs.append((costs, result))
    return pairs


def get_sort_key(trial: Trial) -> tuple[int, list[float]]:
    """Return a tier and costs. Infeasible trials, pruned ones too, are ordered by violation."""
    costs = _get_costs(trial, trial.space)
    if trial.state != "failed" and trial.constraint_violation > 0:
        return STATUS_ORDER.index("infeasible"), [trial.constraint_violation, *costs]
    return STATUS_ORDER.index(trial.status), costs


def rank_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Best first. With several objectives, the first takes precedence."""
    return sorted(trials, key=lambda trial: (*get_sort_key(trial), trial.number))


def rank_results(trials: Sequence[Trial]) -> list[ConfigurationResult]:
    """Best first. A mean over more or fresher seeds precedes one that selection has inflated."""

    def get_result_key(costs: list[float], result: ConfigurationResult) -> tuple[Any, ...]:
        return (
            not result.is_always_feasible,
            not result.is_replicated,
            not (result.is_replicated or result.has_all_seeds),
            costs,
            result.trial.number,
        )

    pairs = sorted(_list_adjusted_costs(trials), key=lambda pair: get_result_key(*pair))
    return [result for _, result in pairs]


def find_winner(trials: Sequence[Trial]) -> ConfigurationResult | None:
    return next(iter(rank_results(trials)), None)


def find_least_infeasible(trials: Sequence[Trial]) -> Trial | None:
    finished = [trial for trial in trials if trial.metrics and trial.state != "running"]
    return min(finished, key=lambda trial: trial.constraint_violation, default=None)


def find_best_by_value(
    trials: Sequence[Trial], results: Sequence[ConfigurationResult], name: str
) -> dict[Any, ConfigurationResult | Trial]:
    """Return each value's best of the ranked `results`, or else the best of its `trials`."""
    best: dict[Any, ConfigurationResult | Trial] = {}
    for result in results:
        best.setdefault(result.trial.params.get(name), result)
    for trial in rank_trials([trial for trial in trials if trial.metrics]):
        best.setdefault(trial.params.get(name), trial)
    return best


def find_pareto_front(trials: Sequence[Trial]) -> list[ConfigurationResult]:
    front: list[tuple[list[float], ConfigurationResult]] = []
    # In this order, no result dominates an earlier one.
    for costs, result in sorted(_list_adjusted_costs(trials), key=lambda pair: pair[0]):
        if not any(all(a <= b for a, b in zip(other, costs, strict=True)) for other, _ in front):
            front.append((costs, result))
    return [result for _, result in front]


def find_plottable_trial(results: list[ConfigurationResult]) -> Trial | None:
    """Return the best of the ranked `results` whose regions have two dimensions."""
    trials = (result.trial for result in results)
    return next(
        (t for t in trials if t.settings.box_dim == 2 and t.settings.is_applicable("box_dim")), None
    )


def select_retained_trials(trials: Sequence[Trial]) -> set[int]:
    """Return the trials whose models are kept: of possible winners, and the plotted one."""
    results = rank_results([trial for trial in trials if trial.phase != "replicate"])
    unfinished = [result for result in results if not result.has_all_seeds]
    kept_results = results[:RETAINED_RESULT_COUNT] + unfinished[:RETAINED_RESULT_COUNT]
    retained = [trial for result in kept_results for trial in result.runs]
    retained += [t for t in trials if t.phase == "replicate" and t.status == "complete"]
    plotted = find_plottable_trial(rank_results(trials))
    return {trial.number for trial in (*retained, plotted) if trial}
