"""Metrics of hypernym prediction: under which training sense does a new sense belong?"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from core.evaluation.metric import Ratio, TaskMetric
from core.utils.arrays import Array, find_row_entries, select_row_entries

if TYPE_CHECKING:
    from core.data.taxonomy import Taxonomy
    from core.evaluation.items import EvaluationItems
    from core.inference.queries import TaskPredictions


def compute_accuracy(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    return to_hypernym_ratio(
        items, items.labels.match_hypernyms(predictions.hypernym_ids[:, :1])[:, 0]
    )


def compute_mrr(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    return to_hypernym_ratio(items, items.labels.compute_reciprocal_ranks(predictions.hypernym_ids))


def _find_common_ancestors(graph: "Taxonomy", a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Return a segment for each pair: the starts, then each ancestor's depth and links to both."""
    matrix, keys, lengths = graph.path_length_matrix, [], []
    for senses in (a, b):
        positions, entries = find_row_entries(matrix, senses)
        keys.append(positions * len(graph) + matrix.indices[entries])
        lengths.append(matrix.data[entries])
    common, from_a, from_b = np.intersect1d(
        keys[0], keys[1], assume_unique=True, return_indices=True
    )
    pairs, ancestors = np.divmod(common, len(graph))
    link_counts = lengths[0][from_a] + lengths[1][from_b] - 2
    return np.searchsorted(pairs, np.arange(len(a))), graph.depths[ancestors], link_counts


def compute_wu_palmer(graph: "Taxonomy", a: Array, b: Array) -> Array:
    """Return the similarity of each pair (a[i], b[i]), which is 1 only for equal senses.

    It is the maximum over common ancestors of 2 × depth / (2 × depth + links up from a and b).
    """
    starts, depths, link_counts = _find_common_ancestors(graph, a, b)
    return np.maximum.reduceat(2 * depths / (2 * depths + link_counts), starts)


def compute_thesis_wu_palmer(graph: "Taxonomy", a: Array, b: Array) -> Array:
    """Return equation 4.2, capped at 1. With several parents, different senses can reach 1."""
    starts, depths, _ = _find_common_ancestors(graph, a, b)
    max_depths = np.maximum.reduceat(depths, starts)
    return np.minimum(2 * max_depths / (graph.depths[a] + graph.depths[b]), 1.0)


def compute_mean_similarity(
    compute_similarity: Callable[["Taxonomy", Array, Array], Array],
    items: "EvaluationItems",
    predictions: "TaskPredictions",
) -> Ratio:
    """Of the top prediction, averaged over an item's gold hypernyms."""
    count = len(predictions.hypernym_ids)
    if not count:
        return to_hypernym_ratio(items, np.zeros(0))
    rows, golds = select_row_entries(items.labels.hypernyms, np.arange(count))
    top_predictions = predictions.hypernym_ids[rows, 0]
    similarities = compute_similarity(items.inventory.graph, top_predictions, golds)
    sums, gold_counts = np.bincount(rows, similarities, count), np.bincount(rows, minlength=count)
    return to_hypernym_ratio(items, sums / gold_counts)


def to_hypernym_ratio(items: "EvaluationItems", values: Array) -> Ratio:
    """Return the mean of `values`, which has one element per hypernym item, as a Ratio."""
    numerators = np.zeros(len(items.is_hypernym_item))
    numerators[items.is_hypernym_item] = values
    return numerators, items.is_hypernym_item


METRICS = (
    TaskMetric(
        name="hypernym/accuracy",
        title="hyp. acc.",
        direction="maximize",
        item_kind="hypernym",
        compute_ratio=compute_accuracy,
    ),
    TaskMetric(
        name="hypernym/mrr",
        title="hyp. MRR",
        direction="maximize",
        item_kind="hypernym",
        compute_ratio=compute_mrr,
    ),
    TaskMetric(
        name="hypernym/wu_palmer",
        title="Wu-Palmer",
        direction="maximize",
        item_kind="hypernym",
        compute_ratio=partial(compute_mean_similarity, compute_wu_palmer),
    ),
    TaskMetric(
        name="hypernym/wu_palmer_thesis",
        direction="maximize",
        item_kind="hypernym",
        compute_ratio=partial(compute_mean_similarity, compute_thesis_wu_palmer),
    ),
)
