"""The factorial's runs as a table of terms and metrics, with no run silently omitted."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.evaluation.registry import get_sign
from core.utils.arrays import Array
from study.search.linear_model import BLOCK_TERM, LinearModel, Terms
from study.storage.trial import Trial


@dataclass(frozen=True)
class Observations:
    trials: list[Trial]
    terms: Terms
    """They include the blocks."""
    units: list[Hashable]
    """[run]: the independent repetition that it is in: its dev fold or, with one, its block."""
    metrics: list[str]
    values: Array
    """[run, metric], with NaN where a run has no value."""
    interactions: Sequence[tuple[str, str]] = ()
    """The pairs of terms that the model does not take to be additive."""

    @staticmethod
    def from_trials(trials: list[Trial], terms: Terms, metrics: list[str]) -> "Observations":
        values = np.array([[_get_value(trial, name) for name in metrics] for trial in trials])
        folds = [trial.dev_fold for trial in trials]
        units = [*(folds if len(set(folds)) > 1 else terms[BLOCK_TERM])]
        return Observations(
            trials, terms, units, metrics, values.reshape(len(trials), len(metrics))
        )

    def select_rows(self, mask: Sequence[bool] | Array) -> "Observations":
        rows = np.flatnonzero(mask).tolist()
        terms: Terms = {name: [labels[i] for i in rows] for name, labels in self.terms.items()}
        trials, units = [self.trials[i] for i in rows], [self.units[i] for i in rows]
        return replace(self, trials=trials, terms=terms, units=units, values=self.values[rows])

    def replace_terms(self, names: Sequence[str], terms: Terms) -> "Observations":
        return replace(self, terms={k: v for k, v in self.terms.items() if k not in names} | terms)

    def fit_model(self, columns: Array | list[int]) -> LinearModel:
        return LinearModel(self.terms, self.values[:, columns], self.interactions)

    def has_level(self, name: str, level: Any) -> Array:
        return np.array([label == level for label in self.terms[name]], bool)

    def group_metrics(self) -> Iterator[tuple[Array, Array]]:
        """Yield the mask of some runs, and the indices of the metrics that exactly those have."""
        masks, mask_ids = np.unique(~np.isnan(self.values), axis=1, return_inverse=True)
        for mask_id, mask in enumerate(masks.T):
            if mask.any():
                yield mask, np.flatnonzero(mask_ids == mask_id)

    def impute_worst_values(self) -> "Observations":
        """Give a failed or infeasible run its predicted value plus the worst residual of any run.

        Omitting it would favour its levels. It stays omitted if one of those, or its block, has no
        value at all: there is then nothing to compare.
        """
        values = self.values.copy()
        is_unusable = np.array([trial.status != "complete" for trial in self.trials], bool)
        for is_known, columns in self.group_metrics():
            if (is_missing := is_unusable & ~is_known).any():
                model, missing = (
                    self.select_rows(is_known).fit_model(columns),
                    self.select_rows(is_missing),
                )
                signs = np.array([get_sign(self.metrics[column]) for column in columns])
                worst_residuals = signs * (signs * model.residuals).min(0)
                predictions = model.predict(missing.terms, len(missing.trials))
                values[np.ix_(is_missing, columns)] = predictions + worst_residuals
        return replace(self, values=values)


def has_value(trial: Trial, metric: str) -> bool:
    """Overlapping regions inflate the hierarchy score, so an infeasible run has none."""
    return metric in trial.metrics and (
        not metric.endswith("/hierarchy/score") or trial.is_feasible
    )


def _get_value(trial: Trial, metric: str) -> float:
    return trial.metrics[metric] if has_value(trial, metric) else np.nan
