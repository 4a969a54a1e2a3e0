"""Gaussian process regression with random effects (Rasmussen and Williams 2006, chapter 5).

A value is the sum of a smooth function of its point, an effect of that exact point, an effect of
each of its groups, and noise. scikit-learn's and Optuna's regressors have no group effects.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from core.utils.arrays import Array

MAX_FITTED_COUNT = 160
"""The variances and length scales are fitted to at most this many values."""
PRIOR_INVERSE_SQUARED_LENGTH, PRIOR_SMOOTH_VARIANCE, PRIOR_POINT_VARIANCE = 1.0, 1.0, 0.02
PRIOR_GROUP_VARIANCE = PRIOR_NOISE_VARIANCE = 0.2
PRIOR_LOG_DEVIATION = 1.5
"""Each parameter has a log-normal prior around its value above, for standardised values."""
MIN_VARIANCE = 1e-5


@dataclass(frozen=True)
class GaussianProcess:
    points: Array
    """[value, dimension]: from 0 to 1, or a category's index."""
    is_categorical: Array
    groups: Array
    """[value, grouping]: labels."""
    values: Array

    def predict_means(self, points: Array) -> Array:
        """Return the expected value of each point, in the average of the observed groups."""
        covariance = self._compute_point_covariance(points, self.points)
        covariance += self._mean_group_covariance
        return self._center + self._scale * (covariance @ self._weights)

    def predict_covariance(self, points: Array) -> Array:
        """Return the posterior covariance, up to a constant that no difference depends on."""
        cross = self._compute_point_covariance(points, self.points)
        prior = self._compute_point_covariance(points, points)
        return self._scale**2 * (prior - cross @ linalg.cho_solve(self._cholesky, cross.T))

    def predict_group_offsets(self, groups: Array) -> Array:
        """Return the effect of each row of labels, relative to the average of the observed ones."""
        covariance = self._compute_group_covariance(groups) - self._mean_group_covariance
        return self._scale * (covariance @ self._weights)

    @cached_property
    def residual_deviation(self) -> float:
        """The standard deviation of a value around its point's mean, in an unknown group."""
        return self._scale * float(self._parameters[len(self.is_categorical) + 2 :].sum()) ** 0.5

    @cached_property
    def _center(self) -> float:
        return float(self.values.mean())

    @cached_property
    def _scale(self) -> float:
        return float(self.values.std()) or 1.0

    def _compute_distances(self, first: Array, second: Array) -> Array:
        """Return [dimension, first, second], squared."""
        distances = (first.T[:, :, None] - second.T[:, None]) ** 2
        distances[self.is_categorical] = distances[self.is_categorical] > 0
        return distances

    def _compute_point_covariance(self, first: Array, second: Array) -> Array:
        weights, (smooth, point, *_) = np.split(self._parameters, [len(self.is_categorical)])
        squared = np.tensordot(weights, self._compute_distances(first, second), 1)
        return smooth * _compute_matern(squared)[0] + point * (squared == 0)

    def _compute_group_covariance(self, groups: Array) -> Array:
        variances = self._parameters[len(self.is_categorical) + 2 : -1]
        return np.tensordot(variances, _match_labels(groups, self.groups), 1)

    @cached_property
    def _mean_group_covariance(self) -> float:
        variances = self._parameters[len(self.is_categorical) + 2 : -1]
        return float(variances @ [1 / len(set(labels)) for labels in self.groups.T])

    @cached_property
    def _cholesky(self) -> tuple[Array, bool]:
        covariance = self._compute_point_covariance(self.points, self.points)
        noise = self._parameters[-1] * np.eye(len(self.values))
        return linalg.cho_factor(covariance + self._compute_group_covariance(self.groups) + noise)

    @cached_property
    def _weights(self) -> Array:
        return linalg.cho_solve(self._cholesky, (self.values - self._center) / self._scale)

    @cached_property
    def _parameters(self) -> Array:
        """The posterior mode of the inverse squared length scales, then of the variances."""
        from scipy.optimize import minimize

        count, dimension_count = self.points.shape
        rows = np.linspace(0, count - 1, min(count, MAX_FITTED_COUNT)).round().astype(int)
        y, identity = (self.values[rows] - self._center) / self._scale, np.eye(len(rows))
        distances = self._compute_distances(self.points[rows], self.points[rows])
        groups = self.groups[rows]
        effects = np.array([~distances.any(0), *_match_labels(groups, groups), identity])
        prior = np.log(
            [PRIOR_INVERSE_SQUARED_LENGTH] * dimension_count
            + [PRIOR_SMOOTH_VARIANCE, PRIOR_POINT_VARIANCE]
            + [PRIOR_GROUP_VARIANCE] * self.groups.shape[1]
            + [PRIOR_NOISE_VARIANCE]
        )

        def compute_loss_and_gradient(logs: Array) -> tuple[float, Array]:
            weights, (smooth,), variances = np.split(np.exp(logs), np.r_[0, 1] + dimension_count)
            kernel, slope = _compute_matern(np.tensordot(weights, distances, 1))
            factor = linalg.cho_factor(smooth * kernel + np.tensordot(variances, effects, 1))
            inverse, z = linalg.cho_solve(factor, identity), (logs - prior) / PRIOR_LOG_DEVIATION
            alpha = inverse @ y
            residual = (inverse - np.outer(alpha, alpha)) / 2
            gradient = np.r_[
                np.tensordot(distances, smooth * slope * residual),
                np.vdot(kernel, residual),
                np.tensordot(effects, residual),
            ]
            loss = (y @ alpha + z @ z) / 2 + np.log(factor[0].diagonal()).sum()
            return loss, gradient * np.exp(logs) + z / PRIOR_LOG_DEVIATION

        bounds = [(np.log(MIN_VARIANCE), -np.log(MIN_VARIANCE))] * len(prior)
        return np.exp(
            minimize(compute_loss_and_gradient, prior, jac=True, bounds=bounds, tol=1e-5).x
        )


def _match_labels(first: Array, second: Array) -> Array:
    """Return [grouping, first, second]."""
    return first.T[:, :, None] == second.T[:, None]


def _compute_matern(squared_distances: Array) -> tuple[Array, Array]:
    """Return the Matérn 5/2 kernel, and its derivative by the squared distance."""
    r = np.sqrt(5 * squared_distances)
    decay = np.exp(-r)
    return (1 + r + r**2 / 3) * decay, -5 / 6 * (1 + r) * decay
