"""An additive linear model of categorical terms, fitted to several metrics at once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from core.utils.arrays import Array

Terms = dict[str, Sequence[Hashable]]
"""Each term's level in each run."""
INAPPLICABLE = object()
"""The level of a term that has no effect on a run."""
MIN_VARIANCE = 1e-18
"""Added to the residual variance, so that a constant metric has no significant differences."""


@dataclass(frozen=True)
class LevelEstimates:
    """Least-squares means: each level's prediction, averaged over the other terms' levels."""

    levels: list[Hashable]
    means: Array
    """[level, metric]"""
    covariance: Array
    """[level, level], in units of a metric's residual variance."""
    is_estimable: Array
    """[level]: false if it is confounded with another term."""


class LinearModel:
    def __init__(self, terms: Terms, values: Array) -> None:
        """`values` is [run, metric]."""
        self.terms, self.values = terms, values
        self._levels = {
            name: [level for level in dict.fromkeys(labels) if level is not INAPPLICABLE]
            for name, labels in terms.items()
        }
        columns = [self._encode_levels(name, labels) for name, labels in terms.items()]
        matrix = np.column_stack([np.ones(len(values)), *columns])
        self._inverse = np.linalg.pinv(matrix, rtol=1e-10)
        self._projection = self._inverse @ matrix
        self.residuals = values - matrix @ (self._inverse @ values)
        self.degrees_of_freedom = len(values) - round(self._projection.trace())
        self.residual_sums = (self.residuals**2).sum(0)
        self.variances = self.residual_sums / max(self.degrees_of_freedom, 1) + MIN_VARIANCE

    def estimate_levels(self, name: str) -> LevelEstimates:
        levels = self._levels[name]
        columns = [
            self._encode_levels(term, levels if term == name else [INAPPLICABLE] * len(levels))
            for term in self.terms
        ]
        contrasts = np.column_stack([np.ones(len(levels)), *columns])
        weights = contrasts @ self._inverse
        is_estimable = np.isclose(contrasts @ self._projection, contrasts, atol=1e-6).all(1)
        return LevelEstimates(levels, weights @ self.values, weights @ weights.T, is_estimable)

    def test_term(self, name: str) -> tuple[Array, Array, int]:
        """Return its F-test's p-values and mean squares by metric, and its degrees of freedom."""
        from scipy.special import fdtrc

        reduced = LinearModel({k: v for k, v in self.terms.items() if k != name}, self.values)
        count = reduced.degrees_of_freedom - self.degrees_of_freedom
        mean_squares = (reduced.residual_sums - self.residual_sums).clip(min=0) / max(count, 1)
        if not count or not self.degrees_of_freedom:
            return np.ones_like(mean_squares), mean_squares, count
        p_values = fdtrc(count, self.degrees_of_freedom, mean_squares / self.variances)
        return p_values, mean_squares, count

    def _encode_levels(self, name: str, labels: Sequence[Hashable]) -> Array:
        """Return [label, level] of centred indicators, so that a row of zeros is the average."""
        indices = {level: index for index, level in enumerate(self._levels[name])}
        codes = np.vstack([np.eye(len(indices)), np.zeros(len(indices))])
        codes[:-1] -= 1 / max(len(indices), 1)
        return codes[[indices.get(label, -1) for label in labels]]
