"""Confidence intervals over seeds and folds, and tests of whether configurations differ."""

from typing import Any

from core.evaluation.registry import get_sign, get_summary_titles
from core.utils.console import format_table
from study.analysis.effect_findings import format_mean
from study.analysis.level_comparison import (
    MIN_RUN_COUNT,
    average_by_key,
    compute_grouped_margin,
    compute_mean_interval,
)
from study.analysis.search_outcome import SearchOutcome
from study.search import ranking
from study.search.result import ConfigurationResult, list_block_keys
from study.storage.trial import Trial

Json = dict[str, Any]
INTERVAL_KEYS = ("mean", "low", "high")


def compute_seed_interval(result: ConfigurationResult, metric: str) -> Json:
    keys, mean = list_block_keys(result.runs, len(result.dev_folds) > 1), result.metrics[metric]
    margin = compute_grouped_margin(keys, (trial.metrics[metric] for trial in result.runs))
    ends = (None, None) if margin is None else (mean - margin, mean + margin)
    return dict(zip(INTERVAL_KEYS, (mean, *ends), strict=True))


def compute_margin(result: ConfigurationResult, metric: str) -> float | None:
    """Return the half-width of the 95% interval, unless it is from too few runs to show."""
    interval = compute_seed_interval(result, metric)
    is_shown = interval["high"] is not None and len(result.runs) >= MIN_RUN_COUNT
    return interval["high"] - interval["mean"] if is_shown else None


def compute_seed_difference(first: list[Trial], second: list[Trial], metric: str) -> Json | None:
    """Return first minus second: paired if they share two folds or seeds, else by Welch's test.

    It is None with too few runs, or if they give no estimate of the error.
    """
    for by_fold in (True, False):
        a, b = (
            average_by_key(
                list_block_keys(runs, by_fold), (trial.metrics[metric] for trial in runs)
            )
            for runs in (first, second)
        )
        if len(paired := [a[key] - b[key] for key in a if key in b]) > 1:
            interval = dict(zip(INTERVAL_KEYS, compute_mean_interval(paired), strict=True))
            return None if interval["low"] is None else interval
    if min(len(a), len(b)) < 2 or len({*a.values()}) == len({*b.values()}) == 1:
        return None
    from scipy.stats import ttest_ind

    low, high = ttest_ind([*a.values()], [*b.values()], equal_var=False).confidence_interval()
    return {"mean": float(low + high) / 2, "low": float(low), "high": float(high)}


def describe_difference(first: ConfigurationResult, second: ConfigurationResult) -> str:
    """They are the two highest ranked."""
    objective = first.trial.space.objective[0]
    if not first.is_always_feasible:
        return "No configuration was feasible with every seed, so none is a reliable winner."
    if not second.is_always_feasible:
        return f"Only #{first.trial.number} was feasible with every seed."
    if not (difference := compute_seed_difference(first.runs, second.runs, objective)):
        return (
            f"The runs cannot tell whether #{first.trial.number} and #{second.trial.number} differ."
        )
    return (
        f"The best two, #{first.trial.number} and #{second.trial.number}, "
        f"{'differ' if _excludes_zero(difference) else 'do not differ'} significantly: by "
        f"{difference['mean']:.3f} (95% interval {difference['low']:.3f} to "
        f"{difference['high']:.3f})."
    )


def _excludes_zero(interval: Json) -> bool:
    return interval["low"] > 0 or interval["high"] < 0


def _rank_finalists(trials: list[Trial]) -> list[ConfigurationResult]:
    """One that has no scoring runs is given with its runs in the race."""
    raced = [t for t in trials if t.phase == "replicate" and t.state != "running"]
    finalists = (
        result
        if result.is_replicated
        else ConfigurationResult([t for t in raced if t.configuration_key == key], False)
        for result in ranking.rank_results(trials)
        for key in [result.trial.configuration_key]
    )
    return [result for result in finalists if result.runs]


def replicates_to_json(trials: list[Trial]) -> Json:
    objective, results = trials[0].space.objective[0], _rank_finalists(trials)
    winner = ranking.find_winner(trials)
    probabilities = SearchOutcome(trials, winner).best_probabilities if winner else {}
    difference = None
    if len(results) > 1 and results[0].is_replicated and results[1].is_replicated:
        pair = results[:2] if get_sign(objective) > 0 else results[1::-1]
        difference = compute_seed_difference(pair[0].runs, pair[1].runs, objective)
    return {
        "objective": objective,
        "settings": [
            {
                "trial": result.trial.number,
                "label": result.label,
                "best_probability": probabilities.get(result.trial.configuration_key, 0)
                if probabilities
                else None,
                "is_scored": result.is_replicated,
                "runs": len(result.finished),
                "feasible": len(result.runs),
                "by_seed": {trial.settings.seed: trial.metrics[objective] for trial in result.runs},
                "metrics": {name: compute_seed_interval(result, name) for name in result.metrics},
            }
            for result in results
        ],
        "difference": difference,
        "is_significant": bool(difference and difference["low"] > 0),
    }


def format_replicates(trials: list[Trial]) -> str:
    if not (results := _rank_finalists(trials)):
        return "No replicated configuration was feasible on any fresh seed."

    def format_cell(result: ConfigurationResult, name: str) -> str:
        has_metric = name in result.metrics
        return (
            format_mean(result.metrics[name], compute_margin(result, name)) if has_metric else "n/a"
        )

    names = (f"{split}/{name}" for split in ("dev", "test") for name in get_summary_titles())
    outcome = SearchOutcome(trials, ranking.rank_results(trials)[0])
    rows = [["feasible seeds", *(f"{len(r.runs)} of {len(r.finished)}" for r in results)]]
    if probabilities := outcome.best_probabilities:
        keys = (result.trial.configuration_key for result in results)
        rows.append(
            ["probability of being best", *(f"{probabilities.get(k, 0):.0%}" for k in keys)]
        )
        rows.append(["seeds of", *("scoring" if r.is_replicated else "the race" for r in results)])
    rows += [
        [name, *(format_cell(result, name) for result in results)]
        for name in dict.fromkeys([trials[0].space.objective[0], *names])
    ]
    table = format_table(["mean ± 95% interval", *(f"#{r.trial.number}" for r in results)], rows)
    legend = "\n".join(f"#{result.trial.number}  {result.label}" for result in results)
    conclusions = [outcome.describe_gain()]
    if not outcome.space.is_modeled and len(results) > 1:
        conclusions = [describe_difference(*results[:2])]
    elif not all(result.is_replicated for result in results):
        conclusions.append("The race has other seeds and folds, so its means are not comparable.")
    return "\n\n".join(filter(None, [table, legend, *conclusions]))
