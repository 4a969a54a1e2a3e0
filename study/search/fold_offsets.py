"""How much easier each dev fold is, so that no configuration is selected for the folds it had."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from core.utils.arrays import Array
from study.storage.trial import Trial

RIDGE_PENALTY = 1.0
"""In runs. Where a design confounds a fold with a setting, it divides their effect between them."""


def estimate_fold_offsets(trials: Sequence[Trial]) -> dict[int, Array]:
    """Return each fold's effect on the objectives, by ridge regression. Empty with one fold.

    The other terms are the factors' levels, and the values of the remaining settings together.
    """
    runs = [trial for trial in trials if trial.status == "complete"]
    if len(folds := {trial.dev_fold for trial in runs}) < 2:
        return {}
    space = runs[0].space
    labels = [
        [
            ("dev_fold", trial.dev_fold),
            *((name, trial.params.get(name)) for name in space.factor_levels),
            (
                "",
                *sorted(
                    item for item in trial.configuration.items() if item[0] not in space.factors
                ),
            ),
        ]
        for trial in runs
    ]
    # A run that shares its remaining settings with no other cannot inform on its fold.
    counts = Counter(row[-1] for row in labels)
    if not (rows := [index for index, row in enumerate(labels) if counts[row[-1]] > 1]):
        return {}
    keys = [("dev_fold", fold) for fold in sorted(folds)] + [k for i in rows for k in labels[i]]
    columns = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    x = np.zeros((len(rows), len(columns)))
    np.put_along_axis(x, np.array([[columns[key] for key in labels[i]] for i in rows]), 1, 1)
    y = np.array([[runs[i].metrics[name] for name in space.objective] for i in rows])
    weights = np.linalg.solve(x.T @ x + RIDGE_PENALTY * np.eye(len(columns)), x.T @ (y - y.mean(0)))
    return {fold: weights[columns["dev_fold", fold]] for fold in folds}
