"""Pairs of factors for which the effect of one depends strongly on the other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from core.evaluation.registry import get_sign
from study.analysis.level_comparison import average_by_key
from study.analysis.observations import Observations
from study.search.linear_model import (
    BLOCK_TERM,
    INAPPLICABLE,
    SIGNIFICANCE_LEVEL,
    correct_p_values,
)

MIN_SIZE = 0.01
"""The root mean square of a strong interaction's part of the metric."""


@dataclass(frozen=True)
class Interaction:
    setting: str
    other: str
    metric: str
    best_levels: list[tuple[Any, Any]]
    """Each level of `other`, and the level of `setting` that has the best mean with it."""


def find_interactions(
    data: Observations, metric: str, pairs: list[tuple[str, str]]
) -> list[Interaction]:
    """Return those that are strong, and significant by F-tests with Holm's correction."""
    column = data.metrics.index(metric)
    data = data.select_rows(~np.isnan(data.values[:, column]))
    if not (pairs and data.trials):
        return []
    model, interactions = data.fit_model([column]), []
    labels = [[*zip(data.terms[a], data.terms[b], strict=True)] for a, b in pairs]
    p_values = correct_p_values([*map(model.test_added_term, labels)], "holm")
    offsets = model.compute_term_effects(BLOCK_TERM, data.terms[BLOCK_TERM])
    for (setting, other), cells, p_value in zip(pairs, labels, p_values, strict=True):
        if p_value >= SIGNIFICANCE_LEVEL:
            continue
        if np.std(model.residuals - model.add_term(cells).residuals) >= MIN_SIZE:
            means = average_by_key(cells, get_sign(metric) * (model.values - offsets)[:, 0])
            ranked = sorted(
                (cell for cell in cells if INAPPLICABLE not in cell), key=means.__getitem__
            )
            best = {other_level: level for level, other_level in ranked}
            interactions.append(Interaction(setting, other, metric, list(best.items())))
    return interactions
