"""The hierarchy learning score (thesis, section 4.3), false containment and average precision."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from core.evaluation.metric import HierarchyMetric

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class PairContainments:
    """Containment probabilities between prototypes built from one split's own examples."""

    hypernym: "Tensor"
    """P(ancestor | descendant) of every hypernym pair."""
    reversed: "Tensor"
    """P(descendant | ancestor) of the same pairs."""
    non_hypernym: "Tensor"
    """P(y | x) for a fixed sample of pairs in which y is not x or an ancestor of x."""
    sibling: "Tensor"
    """P(y | x) for a fixed sample of pairs with a common parent, as large as `hypernym`."""


def _compute_mean(values: "Tensor") -> float:
    return float(values.double().mean())


def compute_hierarchy_score(containments: PairContainments) -> float | None:
    return _compute_mean(containments.hypernym) if len(containments.hypernym) else None


def compute_false_containment(containments: PairContainments) -> float | None:
    """Identical regions score near 1, so this measures the pairs that should not be nested."""
    groups = containments.reversed, containments.non_hypernym
    return max((_compute_mean(values) for values in groups if len(values)), default=None)


def compute_average_precision(containments: PairContainments) -> float | None:
    """Rank the hypernym pairs against all the others. It needs no threshold and no constraint."""
    return _rank_positives(containments.hypernym, containments.reversed, containments.non_hypernym)


def compute_sibling_average_precision(containments: PairContainments) -> float | None:
    """Rank the hypernym pairs against as many pairs of siblings, so chance is 0.5."""
    groups = containments.hypernym, containments.sibling
    return _rank_positives(*groups) if len(containments.sibling) else None


def _rank_positives(*groups: "Tensor") -> float | None:
    """Return the average precision of the first group among all."""
    if not len(groups[0]):
        return None
    values = np.concatenate([group.cpu().numpy() for group in groups])
    positives = np.sort(values[: len(groups[0])])
    # For each hypernym pair, the counts of hypernym pairs and of all pairs that rank as high.
    correct, total = (len(v) - np.searchsorted(v, positives) for v in (positives, np.sort(values)))
    return float((correct / total).mean())


METRICS = (
    HierarchyMetric(
        name="hierarchy/score",
        title="score",
        direction="maximize",
        item_kind="hierarchy_pairs",
        compute_value=compute_hierarchy_score,
    ),
    HierarchyMetric(
        name="hierarchy/false_containment",
        title="false cont.",
        direction="minimize",
        item_kind="hierarchy_pairs",
        compute_value=compute_false_containment,
    ),
    HierarchyMetric(
        name="hierarchy/average_precision",
        title="AP",
        direction="maximize",
        item_kind="hierarchy_pairs",
        compute_value=compute_average_precision,
    ),
    HierarchyMetric(
        name="hierarchy/sibling_average_precision",
        title="sibling AP",
        direction="maximize",
        item_kind="sibling_pairs",
        compute_value=compute_sibling_average_precision,
    ),
)
