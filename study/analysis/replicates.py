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
from study.search import ranking
from study.search.result import ConfigurationResult
from study.storage.trial import Trial

Json = dict[str, Any]
INTERVAL_KEYS = ("mean", "low", "high")


def _list_keys(runs: list[Trial], by_fold: bool) -> list[Any]:
    """Runs on one fold are not independent of each other, if there are several folds."""
    return [t.dev_fold if by_fold else (t.settings.seed, t.dev_fold) for t in runs]


def compute_seed_interval(result: ConfigurationResult, metric: str) -> Json:
    keys, mean = _list_keys(result.runs, len(result.dev_folds) > 1), result.metrics[metric]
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
            average_by_key(_list_keys(runs, by_fold), (trial.metrics[metric] for trial in runs))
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


def _rank_replicated(trials: list[Trial]) -> list[ConfigurationResult]:
    return [result for result in ranking.rank_results(trials) if result.is_replicated]


def replicates_to_json(trials: list[Trial]) -> Json:
    objective, results = trials[0].space.objective[0], _rank_replicated(trials)
    difference = None
    if len(results) > 1:
        pair = results[:2] if get_sign(objective) > 0 else results[1::-1]
        difference = compute_seed_difference(pair[0].runs, pair[1].runs, objective)
    return {
        "objective": objective,
        "settings": [
            {
                "trial": result.trial.number,
                "label": result.label,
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
    if not (results := _rank_replicated(trials)):
        return "No replicated configuration was feasible on any fresh seed."

    def format_cell(result: ConfigurationResult, name: str) -> str:
        has_metric = name in result.metrics
        return (
            format_mean(result.metrics[name], compute_margin(result, name)) if has_metric else "n/a"
        )

    names = (f"{split}/{name}" for split in ("dev", "test") for name in get_summary_titles())
    rows = [["feasible seeds", *(f"{len(r.runs)} of {len(r.finished)}" for r in results)]]
    rows += [
        [name, *(format_cell(result, name) for result in results)]
        for name in dict.fromkeys([trials[0].space.objective[0], *names])
    ]
    table = format_table(["mean ± 95% interval", *(f"#{r.trial.number}" for r in results)], rows)
    legend = "\n".join(f"#{result.trial.number}  {result.label}" for result in results)
    conclusion = [describe_difference(*results[:2])] if len(results) > 1 else []
    return "\n\n".join([table, legend, *conclusion])
