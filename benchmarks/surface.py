"""A simulated trainer: boosted trees fitted to real runs, with the noise of those runs.

Trees, unlike a Gaussian process, favour none of the methods that are compared.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.ensemble import GradientBoostingRegressor

from core.config.data_settings import DEV_FOLD_COUNT
from core.evaluation.metric import Metrics
from core.evaluation.registry import FALSE_CONTAINMENT
from core.utils.arrays import Array
from core.utils.hashing import hash_values
from study.search.estimates import encode_points
from study.spaces.space import Params
from study.spaces.space_file import load_space

DIRECTORY = Path(__file__).with_name("surfaces")
OPTIMUM_SAMPLE_COUNT, BACKFITTING_COUNT = 20_000, 3


class Surface:
    """Its two outputs are the objective and the logarithm of false containment."""

    def __init__(self, name: str) -> None:
        self.space = space = load_space(DIRECTORY / f"{name}.yaml")
        self.limit = space.fixed["max_false_containment"]
        runs = pd.read_csv(DIRECTORY / f"{name}.csv")
        points = encode_points(space, runs[[*space.search]].to_dict("records"))
        outputs = np.column_stack([runs.value, np.log(runs.false_containment + 1e-4)])
        self._fit_trees(points, outputs, runs.dev_fold.to_numpy())
        self._median_value = runs.value[runs.false_containment <= self.limit].median()

        # [configuration, fold, output], less the effects of both.
        table = outputs[runs.is_repeat == 1].reshape(-1, DEV_FOLD_COUNT, 2)
        table = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean((0, 1))
        degrees_of_freedom = (len(table) - 1) * (DEV_FOLD_COUNT - 1)
        self.noise_covariance = np.einsum("cfi,cfj->ij", table, table) / degrees_of_freedom

        quantiles = np.random.default_rng(0).random((OPTIMUM_SAMPLE_COUNT, len(space.search)))
        samples = [
            {
                name: d.get_quantile(q)
                for (name, d), q in zip(space.search.items(), row, strict=True)
            }
            for row in quantiles.tolist()
        ]
        self._best_value = self._compute_expected_values(samples).max()

    def _fit_trees(self, points: Array, outputs: Array, folds: Array) -> None:
        self._fold_offsets = np.zeros((DEV_FOLD_COUNT, 2))
        for _ in range(BACKFITTING_COUNT):
            self._models = [
                GradientBoostingRegressor(
                    n_estimators=300, learning_rate=0.03, max_depth=3, min_samples_leaf=4,
                    subsample=0.6, max_features=0.5, random_state=0,
                ).fit(points, column)
                for column in (outputs - self._fold_offsets[folds]).T
            ]  # fmt: skip
            residuals = outputs - self._predict_outputs(points)
            offsets = np.array([residuals[folds == f].mean(0) for f in range(DEV_FOLD_COUNT)])
            self._fold_offsets = offsets - offsets.mean(0)

    def _predict_outputs(self, points: Array) -> Array:
        return np.column_stack([model.predict(points) for model in self._models])

    def _compute_expected_values(self, configurations: list[Params]) -> Array:
        """An infeasible run is worth the median feasible one."""
        values, logs = self._predict_outputs(encode_points(self.space, configurations)).T
        deviation = np.sqrt(self.noise_covariance[1, 1] + self._fold_offsets[:, 1].var())
        shares = norm.cdf(np.log(self.limit), logs, deviation) if self.limit < 1 else 1
        return shares * values + (1 - shares) * np.minimum(values, self._median_value)

    def compute_regret(self, configuration: Params) -> float:
        return float(self._best_value - self._compute_expected_values([configuration])[0])

    def simulate_run(self, params: Params, repeat_index: int) -> Metrics:
        """Each repeat has other noise, and its own assignment of the offsets to the folds."""
        rng = np.random.default_rng(int(hash_values(params, repeat_index), 16))
        fold = (params.get("dev_fold", 0) + repeat_index) % DEV_FOLD_COUNT
        means = self._predict_outputs(encode_points(self.space, [params]))[0]
        value, log = rng.multivariate_normal(
            means + self._fold_offsets[fold], self.noise_covariance
        )
        return {
            self.space.objective[0]: float(value),
            FALSE_CONTAINMENT: min(float(np.exp(log)), 1),
        }
