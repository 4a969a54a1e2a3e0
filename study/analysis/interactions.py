"""Pairs of factors for which the effect of one depends strongly on the other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from core.evaluation.registry import get_sign
from study.analysis.level_comparison import CONFIDENCE, Observations
from study.search.linear_model import INAPPLICABLE, LinearModel

MIN_SIZE = 0.01
"""The root mean square of a strong interaction's part of the metric."""
PAIR_TERM = "pair of levels"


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
    """Return those that are strong, and significant after Bonferroni's correction."""
    column = data.metrics.index(metric)
    data = data.select_rows(~np.isnan(data.values[:, column]))
    values, interactions = data.values[:, [column]], []
    for setting, other in pairs if len(values) else ():
        labels = list(zip(data.terms[setting], data.terms[other], strict=True))
        model = LinearModel(data.terms | {PAIR_TERM: labels}, values)
        (p_value,), (mean_square,), count = model.test_term(PAIR_TERM)
        size = (mean_square * count / len(values)) ** 0.5
        if p_value * len(pairs) < 1 - CONFIDENCE and size >= MIN_SIZE:
            means = {
                pair: get_sign(metric) * values[[label == pair for label in labels]].mean()
                for pair in dict.fromkeys(labels)
                if INAPPLICABLE not in pair
            }
            best = {
                level: setting_level
                for setting_level, level in sorted(means, key=means.__getitem__)
            }
            interactions.append(Interaction(setting, other, metric, list(best.items())))
    return interactions
