"""The levels of one setting on several metrics, by the analysis of a randomised block design.

`describe_method` states the procedure.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from core.evaluation.registry import get_sign
from core.utils.arrays import Array
from study.analysis.observations import Observations, has_value
from study.search.linear_model import (
    BLOCK_TERM,
    MIN_DEVIATION,
    SIGNIFICANCE_LEVEL,
    LinearModel,
    correct_p_values,
)

Outcome = Literal["best", "tied", "worse", "infeasible", "failed", "unknown"]

MIN_RUN_COUNT = 3
"""A level with fewer has no outcome, and a mean over fewer folds or seeds shows no interval."""
MAX_TIE_MARGIN = 0.1
"""If a larger difference than this could be missed, the outcome is unknown rather than tied."""


@dataclass(frozen=True)
class Effect:
    setting: str
    level: Any
    metric: str
    mean: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    run_count: int = 0
    """Of the runs that have a value."""
    outcome: Outcome = "unknown"
    detectable_difference: float | None = None
    """About the smallest gap to the leading level that would be significant."""
    missing_count: int = 0
    """Of the runs that have none, because they failed or, for the score, were infeasible."""
    reason: str = ""
    """The error of a level that failed, or why the levels cannot be compared."""

    @property
    def margin(self) -> float | None:
        return None if self.ci_high is None or self.mean is None else self.ci_high - self.mean


@dataclass(frozen=True)
class Contrast:
    """The values are None if the two levels cannot be compared on the metric."""

    setting: str
    level_a: Any
    level_b: Any
    metric: str
    difference: float | None = None
    """b minus a."""
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    """Corrected for multiple comparisons. The interval is not."""


@dataclass(frozen=True)
class Comparison:
    effects: list[Effect] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)


class _Test(NamedTuple):
    difference: float
    standard_error: float
    degrees_of_freedom: int


def describe_method(objective: list[str], has_folds: bool) -> str:
    blocks, unit = ("a seed and a dev fold", "fold") if has_folds else ("a seed", "block")
    return (
        "Each metric was analysed by a mixed-model ANOVA, with the factors and their significant "
        f"interactions as fixed effects and the blocks (runs that share {blocks}) and the "
        f"factor-by-{unit} interaction as random effects, and all pairs of a factor's levels were "
        f"compared by t-tests. The primary outcome, {' and '.join(objective)}, was tested at "
        f"{SIGNIFICANCE_LEVEL:.0%} with Holm's correction over each factor's pairs; the other "
        "metrics were secondary, and were corrected as one family for each factor and split by the "
        "Benjamini-Hochberg procedure."
    )


def compute_mean_interval(values: Sequence[float]) -> tuple[float | None, ...]:
    """Return the mean and the ends of Student's 95% interval, which needs values that differ."""
    if not len(values):
        return None, None, None
    mean = float(np.mean(values))
    if len(values) < 2 or (deviation := float(np.std(values, ddof=1))) < MIN_DEVIATION:
        return mean, None, None
    margin = float(_compute_t_quantile(len(values) - 1)) * deviation / len(values) ** 0.5
    return mean, mean - margin, mean + margin


def compute_grouped_margin(keys: Iterable[Hashable], values: Iterable[float]) -> float | None:
    """Return half of Student's interval over the groups' means. A group is one fold or seed."""
    mean, _, high = compute_mean_interval([*average_by_key(keys, values).values()])
    return None if mean is None or high is None else high - mean


def average_by_key(keys: Iterable[Hashable], values: Iterable[float]) -> dict[Hashable, float]:
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return {key: math.fsum(group) / len(group) for key, group in groups.items()}


def describe_level(data: Observations, name: str, level: Any) -> list[Effect]:
    """Return its plain mean on each metric, with its run counts and no outcome."""
    data, effects = data.select_rows(data.has_level(name, level)), []
    is_incomplete = np.array([trial.status != "complete" for trial in data.trials], bool)
    for metric, column in zip(data.metrics, data.values.T, strict=True):
        values, is_missing = column[~np.isnan(column)], is_incomplete.copy()
        for row in np.flatnonzero(is_incomplete):
            is_missing[row] = not has_value(data.trials[row], metric)
        effects.append(
            Effect(
                name,
                level,
                metric,
                mean=float(values.mean()) if len(values) else None,
                run_count=int((~np.isnan(column) & ~is_missing).sum()),
                missing_count=int(is_missing.sum()),
            )
        )
    return effects


def compare_levels(
    data: Observations,
    name: str,
    levels: list[Any],
    objective: list[str],
    untested_metrics: Sequence[str] = (),
) -> Comparison:
    """Runs with other levels of the term `name` contribute only to the blocks and the error."""
    effects = {(e.level, e.metric): e for x in levels for e in describe_level(data, name, x)}
    tests: dict[tuple[Any, Any, str], _Test] = {}
    for mask, columns in data.group_metrics():
        runs, metrics = data.select_rows(mask), [data.metrics[column] for column in columns]
        if not (
            measured := [x for x in levels if effects[x, metrics[0]].run_count >= MIN_RUN_COUNT]
        ):
            continue
        # Excluded levels can leave a block with one run. The blocks are then pooled, first by fold.
        for blocks in (runs.terms[BLOCK_TERM], runs.units, [0] * len(runs.units)):
            runs = runs.replace_terms([], {BLOCK_TERM: blocks})
            model = runs.fit_model(columns)
            if (pair_tests := _test_pairs(model, runs, name, measured)) or len(measured) == 1:
                break
        for level, by_metric in zip(
            measured, _estimate_levels(model, runs, name, measured), strict=True
        ):
            for metric, values in zip(metrics, by_metric, strict=True):
                effects[level, metric] = replace(effects[level, metric], **values)
        for (a, b), row in pair_tests.items():
            tests |= {(a, b, m): t for m, t in zip(metrics, row, strict=True) if t}
    tests = {key: test for key, test in tests.items() if key[2] not in untested_metrics}
    contrasts = _correct_tests(name, tests, objective)
    return Comparison(
        [
            effect
            for metric in data.metrics
            for effect in _assign_outcomes([effects[x, metric] for x in levels], tests, contrasts)
        ],
        list(contrasts.values()),
    )


def _estimate_levels(
    model: LinearModel, runs: Observations, name: str, levels: list[Any]
) -> Iterable[list[dict[str, Any]]]:
    """Yield each metric's least-squares mean, with Student's interval over the units."""
    deviations = model.residuals + model.compute_term_effects(BLOCK_TERM, runs.terms[BLOCK_TERM])
    for level, means in zip(levels, model.estimate_means(name, levels).values, strict=True):
        rows, by_metric = np.flatnonzero(runs.has_level(name, level)), []
        units = [runs.units[row] for row in rows]
        for mean, column in zip(means.tolist(), deviations[rows].T.tolist(), strict=True):
            values = {} if math.isnan(mean) else {"mean": mean}
            has_interval = values and len(set(units)) >= MIN_RUN_COUNT
            if has_interval and (margin := compute_grouped_margin(units, column)):
                values |= {"ci_low": mean - margin, "ci_high": mean + margin}
            by_metric.append(values)
        yield by_metric


def _test_pairs(
    model: LinearModel, runs: Observations, name: str, levels: list[Any]
) -> dict[tuple[Any, Any], list[_Test | None]]:
    """Return nothing if the design gives no estimate of the differences, or of their error.

    The error is the mean square of the interaction with the units or, if that would make its
    variance component negative, the residual one. With two levels, this is the paired t-test.
    """
    pairs, residual_degrees = list(combinations(levels, 2)), model.degrees_of_freedom
    if not (pairs and residual_degrees):
        return {}
    degrees, variances = residual_degrees, model.residual_sums / residual_degrees
    if len(set(runs.units)) > 1:
        crossed = model.add_term([*zip(runs.units, runs.terms[name], strict=True)])
        degrees -= crossed.degrees_of_freedom
        mean_squares = (model.residual_sums - crossed.residual_sums) / max(degrees, 1)
        variances = np.maximum(variances, mean_squares)
    differences, factors = model.estimate_differences(name, pairs)
    if not degrees or np.isnan(differences).all():
        return {}
    return {
        pair: [
            _Test(difference, (factor * variance) ** 0.5, degrees)
            if variance > MIN_DEVIATION**2 and not math.isnan(difference)
            else None
            for difference, variance in zip(row, variances.tolist(), strict=True)
        ]
        for pair, row, factor in zip(pairs, differences.tolist(), factors.tolist(), strict=True)
    }


def _correct_tests(
    name: str, tests: dict[tuple[Any, Any, str], _Test], objective: list[str]
) -> dict[tuple[Any, Any, str], Contrast]:
    families, contrasts = defaultdict(list), dict[tuple[Any, Any, str], Contrast]()
    for key in tests:
        families["primary" if key[2] in objective else key[2].partition("/")[0]].append(key)
    for family, keys in families.items():
        from scipy import stats

        differences, errors, degrees = np.array([tests[key] for key in keys]).T
        p_values = 2 * stats.t.sf(np.abs(differences) / errors, degrees)
        corrected = correct_p_values(p_values, "holm" if family == "primary" else "fdr_bh")
        margins = _compute_t_quantile(degrees) * errors
        rows = np.column_stack(
            [differences, differences - margins, differences + margins, corrected]
        )
        contrasts |= {
            k: Contrast(name, *k, *row) for k, row in zip(keys, rows.tolist(), strict=True)
        }
    return contrasts


def _assign_outcomes(
    effects: list[Effect],
    tests: dict[tuple[Any, Any, str], _Test],
    contrasts: dict[tuple[Any, Any, str], Contrast],
) -> list[Effect]:
    """Compare each level with the leader, which is `best` only if some level is `worse`."""
    keys = [k for a, b in combinations(effects, 2) if (k := (a.level, b.level, a.metric)) in tests]
    if not keys:
        return effects
    sign, compared = get_sign(keys[0][2]), {level for key in keys for level in key[:2]}
    leader = max((e for e in effects if e.level in compared), key=lambda e: sign * (e.mean or 0))
    results: dict[Any, tuple[Outcome, float]] = {}
    for key in (key for key in keys if leader.level in key[:2]):
        difference, error, degrees = tests[key]
        threshold = float(_compute_t_quantile(degrees, len(keys)) * error)
        if (contrasts[key].p_value or 0) < SIGNIFICANCE_LEVEL:
            result: tuple[Outcome, float] = "worse", min(threshold, abs(difference))
        else:
            threshold = max(threshold, abs(difference))
            result = "tied" if threshold <= MAX_TIE_MARGIN else "unknown", threshold
        results[key[key[0] == leader.level]] = result
    outcomes = {outcome for outcome, _ in results.values()}
    results[leader.level] = (
        "best" if "worse" in outcomes else "tied" if "tied" in outcomes else "unknown",
        min(threshold for _, threshold in results.values()),
    )
    return [
        replace(e, outcome=results[e.level][0], detectable_difference=results[e.level][1])
        if e.level in results
        else e
        for e in effects
    ]


def _compute_t_quantile(degrees_of_freedom: Array | int, comparison_count: int = 1) -> Any:
    """SciPy is imported late, so that the status of a study with no intervals is quick."""
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2 / comparison_count)
