"""The levels of one setting on several metrics: means, 95% intervals and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np

from core.evaluation.registry import get_sign
from core.utils.arrays import Array
from study.search.linear_model import LevelEstimates, LinearModel, Terms

Outcome = Literal["best", "tied", "worse", "infeasible", "unknown"]
BLOCK_TERM = "block"
CONFIDENCE = 0.95
SIGNIFICANCE_LEVEL = 0.04
"""Of both tests. Tuning's own test, at 0.01, can also cause a false difference: 0.05 in all."""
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
    outcome: Outcome = "unknown"
    detectable_difference: float | None = None
    """The smallest gap to the leading level that would be significant."""
    reason: str = ""
    """Why the levels were not compared, if they were not."""

    @property
    def margin(self) -> float | None:
        return None if self.ci_high is None or self.mean is None else self.ci_high - self.mean


@dataclass(frozen=True)
class Observations:
    terms: Terms
    metrics: list[str]
    values: Array
    """[run, metric], with NaN where a run has no value."""

    def select_rows(self, mask: Sequence[bool] | Array) -> "Observations":
        rows = np.flatnonzero(mask).tolist()
        terms: Terms = {name: [labels[i] for i in rows] for name, labels in self.terms.items()}
        return Observations(terms, self.metrics, self.values[rows])

    def has_level(self, name: str, level: Any) -> Array:
        return np.array([label == level for label in self.terms[name]], bool)


def compute_mean_interval(values: Sequence[float]) -> tuple[float | None, ...]:
    """Return the mean and the ends of Student's 95% interval, which needs two values."""
    if len(values) < 2:
        return next(map(float, values), None), None, None
    mean, error = float(np.mean(values)), float(np.std(values, ddof=1)) / len(values) ** 0.5
    margin = float(_compute_t_quantile(len(values) - 1)) * error
    return mean, mean - margin, mean + margin


def describe_level(data: Observations, name: str, level: Any) -> list[Effect]:
    """Return its plain mean on each metric, with no outcome."""
    effects, columns = [], data.values[data.has_level(name, level)].T
    for metric, column in zip(data.metrics, columns, strict=True):
        mean, low, high = compute_mean_interval(values := column[~np.isnan(column)].tolist())
        effects.append(Effect(name, level, metric, mean, low, high, len(values)))
    return effects


def compare_levels(
    data: Observations, name: str, levels: list[Any], objective: str
) -> list[Effect]:
    """Tukey's test compares the levels on each metric that the setting significantly affects."""
    effects = {(e.level, e.metric): e for x in levels for e in describe_level(data, name, x)}
    fits = []
    masks, mask_ids = np.unique(~np.isnan(data.values), axis=1, return_inverse=True)
    for mask_id, mask in enumerate(masks.T):  # Metrics that the same runs have share one fit.
        if mask.any():
            columns, subset = np.flatnonzero(mask_ids == mask_id), data.select_rows(mask)
            model = LinearModel(subset.terms, subset.values[:, columns])
            fits.append((model, [data.metrics[column] for column in columns]))
    p_values = {
        metric: p_value
        for model, metrics in fits
        for p_value, metric in zip(model.test_term(name)[0], metrics, strict=True)
    }
    affected = _list_affected_metrics(p_values, objective)
    strict_level = SIGNIFICANCE_LEVEL / max(sum(m.startswith("dev/") for m in p_values), 1)
    for model, metrics in fits:
        estimates = model.estimate_levels(name)
        if not model.degrees_of_freedom or not estimates.is_estimable.all():
            continue
        margins = _compute_margins(model, estimates)
        for column, metric in enumerate(metrics):
            means, half_widths = estimates.means[:, column].tolist(), margins[:, column].tolist()
            rows = [
                replace(effects[level, metric], mean=mean, ci_low=mean - m, ci_high=mean + m)
                for level, mean, m in zip(estimates.levels, means, half_widths, strict=True)
            ]
            significance_level = SIGNIFICANCE_LEVEL if metric in affected else strict_level
            thresholds = _compute_thresholds(model, estimates, column, significance_level)
            for effect in _assign_outcomes(rows, thresholds, metric in affected):
                effects[effect.level, metric] = effect
    return list(effects.values())


def _list_affected_metrics(p_values: dict[str, float], objective: str) -> list[str]:
    """Correct each split's F-tests by Benjamini and Hochberg's method.

    The objective was chosen beforehand, so it needs only that some dev metric is affected.
    """
    from scipy.stats import false_discovery_control

    def list_significant(split: str) -> list[str]:
        names = [name for name in p_values if name.startswith(split)]
        corrected = false_discovery_control([p_values[name] for name in names]) if names else []
        return [name for name, p in zip(names, corrected, strict=True) if p < SIGNIFICANCE_LEVEL]

    on_dev = list_significant("dev/")
    return [*on_dev, objective, *list_significant("test/")] if on_dev else []


def _compute_margins(model: LinearModel, estimates: LevelEstimates) -> Array:
    """Return [level, metric]. Blocks are random, so their variance is part of a mean's."""
    _, block_squares, block_degrees = model.test_term(BLOCK_TERM)
    run_count, error_degrees = len(model.values), model.degrees_of_freedom
    has_variance = block_squares > model.variances
    from_blocks = has_variance * block_squares / run_count
    from_error = (estimates.covariance.diagonal()[:, None] - has_variance / run_count).clip(min=0)
    from_error = from_error * model.variances
    variances = from_error + from_blocks
    # Satterthwaite's approximation.
    degrees_of_freedom = variances**2 / (
        from_error**2 / error_degrees + from_blocks**2 / max(block_degrees, 1)
    )
    return _compute_t_quantile(degrees_of_freedom) * variances**0.5


def _compute_thresholds(
    model: LinearModel, estimates: LevelEstimates, column: int, significance_level: float
) -> Array:
    """Return [level, level]: the smallest difference that Tukey's test finds significant."""
    covariance, diagonal = estimates.covariance, estimates.covariance.diagonal()
    relative_variances = (diagonal + diagonal[:, None] - 2 * covariance).clip(min=0)
    level_count = max(len(diagonal), 2)
    quantile = _get_tukey_quantile(significance_level, level_count, model.degrees_of_freedom)
    return quantile * (relative_variances * model.variances[column]) ** 0.5


def _assign_outcomes(effects: list[Effect], thresholds: Array, is_affected: bool) -> list[Effect]:
    """A level is `best` only if it has the best mean and some level is `worse`."""
    if len(effects) < 2:
        return effects
    values = get_sign(effects[0].metric) * np.array([effect.mean for effect in effects])
    top = int(values.argmax())
    gaps, thresholds = values[top] - values, thresholds[top].copy()
    thresholds[top] = np.delete(thresholds, top).min()
    if not is_affected:
        thresholds = np.maximum(thresholds, gaps)
    is_worse = gaps > thresholds

    def get_outcome(index: int) -> Outcome:
        if is_worse[index]:
            return "worse"
        if index == top and is_worse.any():
            return "best"
        return "tied" if thresholds[index] <= MAX_TIE_MARGIN else "unknown"

    return [
        replace(effect, outcome=get_outcome(index), detectable_difference=float(thresholds[index]))
        for index, effect in enumerate(effects)
    ]


def _compute_t_quantile(degrees_of_freedom: Array | int) -> Array:
    """SciPy is imported late, so that the status of a study with no intervals is quick."""
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2)


@cache
def _get_tukey_quantile(
    significance_level: float, level_count: int, degrees_of_freedom: int
) -> float:
    """In standard errors of a difference.

    Bracketing it by the t-test's and Bonferroni's takes far fewer integrals than SciPy's `ppf`.
    """
    from scipy import optimize, stats

    def compute_log_ratio(quantile: float) -> float:
        tail = stats.studentized_range.sf(quantile * 2**0.5, level_count, degrees_of_freedom)
        return np.log(max(tail, 1e-300) / significance_level)

    tails = significance_level / np.array([2, level_count * (level_count - 1)])
    low, high = stats.t.isf(tails, degrees_of_freedom).tolist()
    if level_count == 2:
        return low
    return optimize.brentq(compute_log_ratio, low / 2, high * 1.1, rtol=1e-5)
