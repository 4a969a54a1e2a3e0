"""What each configuration would score on average, estimated from all of a study's runs.

One run is as noisy as good configurations are far apart, and its block shifts it by more.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from core.evaluation.registry import get_sign
from core.utils.arrays import Array, get_batch_slices
from core.utils.hashing import hash_values
from study.search.gaussian_process import GaussianProcess
from study.spaces.space import Params, Space
from study.storage.trial import Trial

MIN_MODELED_RUN_COUNT = 10
"""Fewer runs on one block cannot separate noise from the settings' effects."""
MAX_MODELED_RUN_COUNT = 1000
POSTERIOR_SAMPLE_COUNT, PREDICTION_BATCH_SIZE = 4000, 500


class Estimates:
    """The outputs are the objectives, signed so that higher is better, then the violation.

    Each has a Gaussian process. Without those, the estimates are plain means.
    """

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.runs = [trial for trial in trials if trial.state != "running"]
        self._models: list[GaussianProcess] = []
        if not any(trial.metrics for trial in self.runs):
            return
        self._space = space = self.runs[0].space
        runs, half = self.runs, MAX_MODELED_RUN_COUNT // 2
        if len(runs) > MAX_MODELED_RUN_COUNT:  # The latest half, and a sample of the others.
            indices = np.linspace(0, len(runs) - half - 1, half).astype(int).tolist()
            runs = [runs[index] for index in indices] + runs[-half:]
        blocks = [(trial.settings.seed, trial.dev_fold) for trial in runs]
        if space.is_modeled and (len(runs) >= MIN_MODELED_RUN_COUNT or len(set(blocks)) > 1):
            points = encode_points(space, [trial.configuration for trial in runs])
            is_categorical = tuple(not d.is_ordered for d in space.sampled_dimensions.values())
            self._models = [
                _create_model(points.tobytes(), is_categorical, tuple(blocks), tuple(values))
                for values in _collect_outputs(runs).T.tolist()
            ]

    @property
    def has_model(self) -> bool:
        return bool(self._models)

    @property
    def is_constrained(self) -> bool:
        return not all(trial.is_feasible for trial in self.runs)

    def estimate_outputs(self, configurations: Sequence[Params]) -> Array:
        """Return [configuration, output]. Without a model, each needs a finished run."""
        if not self._models:
            by_key = defaultdict(list)
            for trial, outputs in zip(self.runs, _collect_outputs(self.runs), strict=True):
                by_key[trial.configuration_key].append(outputs)
            return np.array([np.mean(by_key[hash_values(c)], 0) for c in configurations])
        models = self._models if self.is_constrained else self._models[:-1]
        outputs = np.full((len(configurations), len(self._models)), -1.0)
        points = encode_points(self._space, configurations)
        for rows in get_batch_slices(len(points), PREDICTION_BATCH_SIZE):
            for index, model in enumerate(models):
                outputs[rows, index] = model.predict_means(points[rows])
        return outputs

    def estimate_objectives(self, configurations: Sequence[Params]) -> Array:
        """Return [configuration, objective], where an infeasible run is worth at most a median one.

        The hierarchy score rises with false containment, so the highest is often near the limit.
        """
        from scipy.special import ndtr

        outputs = self.estimate_outputs(configurations)
        values, violations = outputs[:, :-1], outputs[:, -1:]
        feasible = [trial for trial in self.runs if trial.is_feasible]
        if not (self._models and self.is_constrained and feasible):
            return values
        excesses = (values - np.median(_collect_outputs(feasible)[:, :-1], 0)).clip(min=0)
        return values - ndtr(violations / self._models[-1].residual_deviation) * excesses

    def estimate_block_offsets(self, runs: Sequence[Trial]) -> Array:
        """Return [run, objective]: how much higher runs score on its seed and fold."""
        blocks = np.array([(trial.settings.seed, trial.dev_fold) for trial in runs])
        offsets = [model.predict_group_offsets(blocks) for model in self._models[:-1]]
        return np.column_stack(offsets or [np.zeros(len(runs))] * len(runs[0].space.objective))

    def compute_best_probabilities(self, configurations: Sequence[Params]) -> list[float]:
        """Return the probability that each is the best of them, on the first objective."""
        samples = np.random.default_rng(0).multivariate_normal(
            self.estimate_objectives(configurations)[:, 0],
            self._models[0].predict_covariance(encode_points(self._space, configurations)),
            POSTERIOR_SAMPLE_COUNT,
            check_valid="ignore",
        )
        return (np.bincount(samples.argmax(1), minlength=samples.shape[1]) / len(samples)).tolist()


def _collect_outputs(runs: Sequence[Trial]) -> Array:
    """Return [run, output]. The violation is relative, from -1 to 1. A failed run is the worst."""
    names, has_metrics = runs[0].space.objective, np.array([bool(trial.metrics) for trial in runs])
    values = np.array([[trial.metrics.get(name, 0.0) for name in names] for trial in runs])
    values *= [*map(get_sign, names)]
    values[~has_metrics] = values[has_metrics].min(0) if has_metrics.any() else 0
    violations = np.array([trial.constraint_violation for trial in runs])
    sums = violations + 2 * np.array([trial.settings.max_false_containment for trial in runs])
    return np.column_stack([values, np.where(has_metrics, violations / sums.clip(min=1e-9), 1)])


def encode_points(space: Space, configurations: Sequence[Params]) -> Array:
    """Return [configuration, dimension]. An inactive setting has its default."""
    columns = [
        [dimension.encode_value(params.get(name, default)) for params in configurations]
        for name, dimension in space.sampled_dimensions.items()
        for default in [space.get_default(name)]
    ]
    return np.array(columns, float).reshape(len(columns), len(configurations)).T


@lru_cache(32)
def _create_model(
    points: bytes,
    is_categorical: tuple[bool, ...],
    blocks: tuple[tuple[int, int], ...],
    values: tuple[float, ...],
) -> GaussianProcess:
    """It is fitted on first use. The arguments are hashable, so that callers share that fit."""
    return GaussianProcess(
        np.frombuffer(points).reshape(len(values), len(is_categorical)),
        np.array(is_categorical, bool),
        np.array(blocks),
        np.array(values),
    )
