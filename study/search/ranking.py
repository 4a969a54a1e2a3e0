"""Ranking trials and configurations by their dev metrics."""

import math
from collections.abc import Sequence
from typing import Any

from core.evaluation.metric import Metrics
from core.evaluation.registry import get_sign
from study.search.estimates import Estimates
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
    """Return each configuration's result, with its costs less the offsets of its runs' blocks."""
    estimates = Estimates(trials)
    return [
        ((estimates.estimate_block_offsets(result.runs).mean(0) + costs).tolist(), result)
        for result in group_results(trials)
        for costs in [_get_costs(result, result.trial.space)]
    ]


def get_sort_key(trial: Trial) -> tuple[int, list[float]]:
    """Return a tier and costs. Infeasible trials, pruned ones too, are ordered by violation."""
    costs = _get_costs(trial, trial.space)
    if trial.state != "failed" and trial.constraint_violation > 0:
        return STATUS_ORDER.index("infeasible"), [trial.constraint_violation, *costs]
    return STATUS_ORDER.index(trial.status), costs


def rank_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Best first. With several objectives, the first takes precedence."""
    return sorted(trials, key=lambda trial: (*get_sort_key(trial), trial.number))


def omit_infeasible_race_blocks(trials: Sequence[Trial]) -> list[Trial]:
    """A block on which no finalist is feasible says nothing about which of them is the best."""
    feasible_seeds = {t.settings.seed for t in trials if t.is_race_run and t.status == "complete"}
    return [t for t in trials if not t.is_race_run or t.settings.seed in feasible_seeds]


def _compute_selection_keys(trials: Sequence[Trial]) -> dict[str, list[float]]:
    """Return each configuration's sort key, from all runs but the scoring ones."""
    raced_keys = {trial.configuration_key for trial in trials if trial.is_race_run}
    runs = [trial for trial in omit_infeasible_race_blocks(trials) if not trial.is_scoring_run]
    if not (results := group_results(runs)) or not runs[0].space.is_modeled:
        return {}
    costs = [_get_costs(result, runs[0].space) for result in results]
    if (estimates := Estimates(runs)).has_model:
        costs = (-estimates.estimate_objectives([r.trial.configuration for r in results])).tolist()
    keys = {}
    for result, own_costs in zip(results, costs, strict=True):
        key, needs_race = result.trial.configuration_key, result.trial.depends_on_block
        missed_race = bool(raced_keys) and needs_race and key not in raced_keys
        keys[key] = [not result.is_always_feasible, missed_race, *own_costs]
    return keys


def rank_results(trials: Sequence[Trial]) -> list[ConfigurationResult]:
    """Best first. Scoring runs can disqualify a configuration, but their scores select nothing."""
    keys = _compute_selection_keys(trials)

    def get_result_key(result: ConfigurationResult) -> tuple[Any, ...]:
        trial = result.trial
        return (
            not result.is_always_feasible,
            not result.is_replicated,
            not (result.is_replicated or result.has_all_seeds),
            keys.get(trial.configuration_key, [math.inf])
            if keys
            else _get_costs(result, trial.space),
            trial.number,
        )

    return sorted(group_results(omit_infeasible_race_blocks(trials)), key=get_result_key)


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
    # Later runs can raise the estimate of a configuration that scored well.
    by_score = sorted(results, key=lambda result: _get_costs(result, result.trial.space))
    retained += [result.trial for result in by_score[:RETAINED_RESULT_COUNT]]
    retained += [t for t in trials if t.phase == "replicate" and t.status == "complete"]
    plotted = find_plottable_trial(rank_results(trials))
    return {trial.number for trial in (*retained, plotted) if trial}
