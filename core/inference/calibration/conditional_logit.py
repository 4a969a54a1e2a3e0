"""Conditional logit: a softmax over each query's candidates, linear in their features."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from core.inference.features.protocol import Columns, FeatureTable, Weights
from core.utils.arrays import Array, get_segment_ids, get_segment_starts

PRIOR_STRENGTH = 20.0
"""The weight of the priors, in queries. It keeps the weights near them when dev is small."""
MIN_VARIANCE = 5e-11
"""Added to each column's, so that a constant column keeps its prior."""
LOSS_TOLERANCE = 0.1
"""Newton's method takes its last step when that is expected to reduce the loss by less."""
MAX_STEP_COUNT, MAX_HALVING_COUNT = 100, 30
Objective = Callable[[Array], tuple[float, Callable[[], tuple[Array, Array]]]]
"""Returns the loss at some weights, and a function that returns its gradient and Hessian."""


def compute_logits(columns: Columns, weights: Weights) -> Array:
    return np.asarray(sum(weight * columns[name] for name, weight in weights.items()))


def fit_conditional_logit(
    table: FeatureTable, lengths: Array, is_correct: Array, item_weights: Array | None = None
) -> Weights:
    """The rows are in segments of `lengths`. Segments with no correct row are ignored."""
    segment_ids = get_segment_ids(lengths)
    correct_counts = np.bincount(segment_ids[is_correct], minlength=len(lengths))
    is_informative = (correct_counts > 0) & (lengths > 1)
    rows = np.flatnonzero(is_informative[segment_ids])
    item_weights = np.ones(len(lengths)) if item_weights is None else item_weights
    lengths, item_weights = lengths[is_informative], item_weights[is_informative]
    starts, correct_rows = get_segment_starts(lengths), np.flatnonzero(is_correct[rows])
    targets = (item_weights / correct_counts[is_informative]).repeat(correct_counts[is_informative])
    x = np.array([values[rows] for values in table.columns.values()], np.float64)
    if len(rows):  # Centring within segments changes no probability.
        x -= (np.add.reduceat(x, starts, 1) / lengths).repeat(lengths, 1)

    def evaluate_loss(weights: Array) -> tuple[float, Callable[[], tuple[Array, Array]]]:
        logits = weights @ x
        logits -= np.maximum.reduceat(logits, starts).repeat(lengths)
        exponentials = np.exp(logits.astype(np.float32))
        totals = np.add.reduceat(exponentials, starts, dtype=np.float64)

        def compute_derivatives() -> tuple[Array, Array]:
            weighted = x * (exponentials * (item_weights / totals).repeat(lengths))
            means = np.add.reduceat(weighted, starts, 1)
            hessian = weighted @ x.T - (means / item_weights) @ means.T
            return means.sum(1) - x[:, correct_rows] @ targets, hessian

        loss = item_weights @ np.log(totals) - targets @ logits[correct_rows]
        return float(loss), compute_derivatives

    return _minimize_loss(table, evaluate_loss, np.einsum("ij,ij->i", x, x), len(rows))


def fit_logistic_regression(table: FeatureTable, is_positive: Array) -> Weights:
    """It equals a conditional logit between each row and a row of zeros."""
    x = np.array([*table.columns.values()], np.float64)

    def evaluate_loss(weights: Array) -> tuple[float, Callable[[], tuple[Array, Array]]]:
        logits = weights @ x

        def compute_derivatives() -> tuple[Array, Array]:
            p = expit(logits)
            return x @ (p - is_positive), x * (p * (1 - p)) @ x.T

        return np.logaddexp(0, logits).sum() - logits @ is_positive, compute_derivatives

    return _minimize_loss(table, evaluate_loss, np.einsum("ij,ij->i", x, x) / 4, len(is_positive))


def _minimize_loss(
    table: FeatureTable, evaluate_loss: Objective, square_sums: Array, row_count: int
) -> Weights:
    """Newton's method from the priors. The penalty is isotropic in standardised columns.

    SciPy's trust-region solver costs more than these small problems' arithmetic.
    """
    weights = priors = np.array([table.priors.get(name, 0.0) for name in table.columns])
    if not row_count:
        return dict(zip(table.columns, priors.tolist(), strict=True))
    penalties = PRIOR_STRENGTH * (square_sums / row_count + MIN_VARIANCE)
    loss, compute_derivatives = evaluate_loss(weights)
    for _ in range(MAX_STEP_COUNT):
        gradient, hessian = compute_derivatives()
        gradient += penalties * (weights - priors)
        step = np.linalg.solve(hessian + np.diag(penalties), gradient)
        if gradient @ step / 2 < LOSS_TOLERANCE:
            weights = weights - step
            break
        for _ in range(MAX_HALVING_COUNT):
            new_loss, compute_derivatives = evaluate_loss(weights - step)
            new_loss += penalties @ (weights - step - priors) ** 2 / 2
            if new_loss < loss:
                break
            step /= 2
        weights, loss = weights - step, new_loss
    return dict(zip(table.columns, weights.tolist(), strict=True))
