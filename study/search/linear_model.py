"""Least squares on categorical terms, by statsmodels, which is imported late because it is slow."""

import gc
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.utils.arrays import Array

Terms = dict[str, Sequence[Hashable]]
"""Each term's level in each run."""

INAPPLICABLE = object()
"""The level of a term that has no effect on a run."""
BLOCK_TERM = "block"
SIGNIFICANCE_LEVEL = 0.05
MIN_DEVIATION = 1e-8
"""A smaller standard deviation is rounding: the runs tie exactly, so the error is unknown."""


class Estimates(NamedTuple):
    values: Array
    """[combination, metric]. It is NaN if the design confounds the combination with other terms."""
    variance_factors: Array
    """[combination]: its variance, divided by the error's."""


class LinearModel:
    """It fits each column of `values`, which is [run, metric]."""

    def __init__(
        self, terms: Terms, values: Array, interactions: Sequence[tuple[str, str]] = ()
    ) -> None:
        """It is additive in the terms, except for the pairs of them in `interactions`."""
        from scipy.linalg import qr
        from statsmodels.regression.linear_model import OLS

        self.terms, self.values = terms, values
        self.interactions = [pair for pair in interactions if terms.keys() >= set(pair)]
        self._levels = {
            name: [level for level in dict.fromkeys(labels) if level is not INAPPLICABLE]
            for name, labels in terms.items()
        }
        self._matrix = self._encode_rows(terms, len(values), intercept=1)
        triangle, order = qr(self._matrix, mode="r", pivoting=True)
        self._columns = order[: (np.abs(triangle.diagonal()) > 1e-8).sum()]  # Independent ones.
        self._fit = OLS(values, self._matrix[:, self._columns], hasconst=True).fit()
        self._coefficients = self._fit.params.reshape(len(self._columns), -1)
        self.residuals = self._fit.resid.reshape(values.shape)
        self.residual_sums = (self.residuals**2).sum(0)
        self.degrees_of_freedom = round(self._fit.df_resid)

    def add_term(self, labels: Sequence[Hashable]) -> "LinearModel":
        return LinearModel(self.terms | {"added term": labels}, self.values, self.interactions)

    def test_added_term(self, labels: Sequence[Hashable]) -> float:
        """Return the p-value of its F-test, or 1 if it cannot be tested. It needs one metric."""
        larger = self.add_term(labels)
        has_error = larger.residual_sums[0] > MIN_DEVIATION**2 * len(self.values)
        if not (has_error and 0 < larger.degrees_of_freedom < self.degrees_of_freedom):
            return 1.0
        return float(larger._fit.compare_f_test(self._fit)[1])

    def estimate_means(self, name: str, levels: Sequence[Hashable]) -> Estimates:
        """Return each level's least-squares mean: its prediction, averaged over the other terms."""
        return self._estimate(self._encode_rows({name: levels}, len(levels), intercept=1))

    def estimate_differences(
        self, name: str, pairs: Sequence[tuple[Hashable, Hashable]]
    ) -> Estimates:
        """Return each pair's second level minus its first."""
        a, b = (self._encode_rows({name: [p[i] for p in pairs]}, len(pairs), 0) for i in (0, 1))
        return self._estimate(b - a)

    def predict(self, terms: Terms, count: int) -> Array:
        """Return [run, metric] for `count` runs, with NaN where it is not estimable."""
        predictions = self._estimate(self._encode_rows(terms, count, intercept=1)).values
        for name, labels in terms.items():
            known_levels = {*self._levels[name], INAPPLICABLE}
            predictions[[label not in known_levels for label in labels]] = np.nan
        return predictions

    def compute_term_effects(self, name: str, labels: Sequence[Hashable]) -> Array:
        """Return [label, metric]: what the term adds to the prediction of a run with that level."""
        rows = self._encode_rows({name: labels}, len(labels), intercept=0)
        return rows[:, self._columns] @ self._coefficients

    @cached_property
    def _dependencies(self) -> Array:
        """Each column of the design, as a combination of the independent ones."""
        return self._fit.model.pinv_wexog @ self._matrix

    def _estimate(self, rows: Array) -> Estimates:
        weights = rows[:, self._columns]
        is_estimable = np.isclose(weights @ self._dependencies, rows, atol=1e-6).all(1)
        return Estimates(
            np.where(is_estimable[:, None], weights @ self._coefficients, np.nan),
            (weights @ self._fit.normalized_cov_params * weights).sum(1),
        )

    def _encode_rows(self, terms: Terms, count: int, intercept: int) -> Array:
        """The indicators are centred, so an omitted or inapplicable term is averaged over."""
        columns = {}
        for name, levels in self._levels.items():
            indices = {level: index for index, level in enumerate(levels)}
            codes = np.vstack(
                [np.eye(len(levels)) - 1 / max(len(levels), 1), np.zeros(len(levels))]
            )
            labels = terms.get(name, [INAPPLICABLE] * count)
            columns[name] = codes[[indices.get(label, -1) for label in labels]]
        products = (x[:, None] * columns[b] for a, b in self.interactions for x in columns[a].T)
        return np.hstack([np.full((count, 1), float(intercept)), *columns.values(), *products])


def correct_p_values(p_values: Sequence[float] | Array, method: str) -> Array:
    """`method` is statsmodels' `holm` or `fdr_bh`."""
    from statsmodels.stats.multitest import multipletests

    if not len(p_values):
        return np.zeros(0)
    gc.freeze()  # Holm's calls `gc.collect`, which would otherwise traverse the whole heap.
    try:
        return multipletests(p_values, method=method)[1]
    finally:
        gc.unfreeze()
