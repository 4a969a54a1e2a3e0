"""Gold labels. Within inference, only the functions that fit a decision rule take them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from core.inference.candidates import Candidates
from core.utils.arrays import Array


@dataclass(frozen=True, kw_only=True)
class GoldLabels:
    senses: sparse.csr_array
    """[query, sense]. A sense that is not in the inventory has no column."""
    is_new: Array
    """[query]: whether the lemma occurs in training, but never with any of these senses."""
    hypernyms: sparse.csr_array
    """[hypernym query, sense]: its nearest ancestors among the training senses."""

    def match_senses(self, candidates: Candidates) -> Array:
        """Return [candidate]: whether it is a gold sense of its query."""
        return _match_pairs(self.senses, candidates.candidate_queries, candidates.sense_ids)

    def match_predictions(self, sense_ids: Array) -> Array:
        """Return [query]: whether its predicted sense is a gold sense."""
        return _match_pairs(self.senses, np.arange(len(sense_ids)), sense_ids)

    def match_hypernyms(self, sense_ids: Array) -> Array:
        """Return whether each of [hypernym query, any] is a gold hypernym."""
        return _match_pairs(self.hypernyms, np.arange(len(sense_ids))[:, None], sense_ids)

    def compute_reciprocal_ranks(self, ranked: Array) -> Array:
        """Return [hypernym query]. It is 0 if no gold hypernym is ranked."""
        matches = self.match_hypernyms(ranked)
        return matches.any(1) / (matches.argmax(1) + 1)


def _match_pairs(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    """Return whether `matrix` has each (row, column). It never has column -1.

    Nearly every row has one label, so the loop over a row's labels is short.
    """
    starts, ends = matrix.indptr[rows], matrix.indptr[rows + 1]
    matches = np.zeros(np.broadcast_shapes(rows.shape, columns.shape), bool)
    for offset in range((ends - starts).max(initial=0)):
        labels = matrix.indices.take(starts + offset, mode="clip")
        matches |= (labels == columns) & (starts + offset < ends)
    return matches
