"""One sense per discourse: a lemma's occurrences in one document share their features."""

import numpy as np
from scipy import sparse
from torch import Tensor

from core.inference.candidates import Candidates
from core.utils.arrays import Array, concatenate_ranges, get_segment_ids
from core.utils.tensors import compute_dot_products

TEMPERATURE = 0.3
WINDOW_RADIUS = 50
"""Occurrences on each side that are averaged. The limit keeps a long document's cost linear."""


def build_smoothing_matrix(
    candidates: Candidates, unit_vectors: Tensor, word_ids: Array, document_ids: Array
) -> sparse.csr_array:
    """Return [candidate, candidate]: a mean over the occurrences, by a softmax of their cosines.

    Queries with equal `word_ids` have the same candidates. Document id -1 is not smoothed.
    """
    queries = candidates.query_indices
    word_ids, document_ids = word_ids[queries], document_ids[queries]
    group_ids = np.where(
        document_ids < 0,
        -1 - np.arange(len(queries)),
        document_ids * (word_ids.max(initial=0) + 1) + word_ids,
    )
    order = np.argsort(group_ids, kind="stable")
    group_ids, indices = group_ids[order], np.arange(len(order))
    starts = np.maximum(np.searchsorted(group_ids, group_ids), indices - WINDOW_RADIUS)
    ends = np.minimum(np.searchsorted(group_ids, group_ids, "right"), indices + WINDOW_RADIUS + 1)
    targets = order[get_segment_ids(ends - starts)]
    sources = order[concatenate_ranges(starts, ends - starts)]
    cosines = compute_dot_products(unit_vectors, queries[targets], unit_vectors, queries[sources])
    weights = np.exp(cosines / TEMPERATURE)
    weights = weights / np.bincount(targets, weights)[targets]
    lengths = candidates.lengths[targets]
    rows = concatenate_ranges(candidates.starts[targets], lengths)
    columns = concatenate_ranges(candidates.starts[sources], lengths)
    shape = (len(candidates.sense_ids),) * 2
    return sparse.csr_array((np.repeat(weights, lengths), (rows, columns)), shape=shape)
