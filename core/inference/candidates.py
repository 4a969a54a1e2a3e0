"""Candidate generation: the senses that each query is compared with."""

from dataclasses import dataclass

import numpy as np

from core.data.inventory import Inventory
from core.inference.queries import HYPERNYM_COUNT
from core.utils.arrays import (
    Array,
    compute_segment_argmax,
    concatenate_ranges,
    get_segment_ids,
    get_segment_starts,
)


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """A ragged array, with one segment of candidates for each of some queries."""

    query_indices: Array
    """[segment]"""
    lengths: Array
    """[segment]"""
    sense_ids: Array
    """[candidate]"""

    @property
    def candidate_queries(self) -> Array:
        """[candidate]: the index of its query."""
        return np.repeat(self.query_indices, self.lengths)

    @property
    def starts(self) -> Array:
        return get_segment_starts(self.lengths)

    def compute_max(self, values: Array) -> Array:
        """Reduce [candidate] to [segment]."""
        return np.maximum.reduceat(values, self.starts)


@dataclass(frozen=True, kw_only=True)
class SenseCandidates(Candidates):
    """For each query with a lemma in the inventory, the training senses of its possible lemmas."""

    entry_ids: Array
    """[candidate]"""

    def select_best(self, scores: Array, query_count: int) -> Array:
        """Return each query's highest-scoring sense, or -1 if it has no candidates."""
        best = np.full(query_count, -1)
        best[self.query_indices] = self.sense_ids[compute_segment_argmax(scores, self.starts)]
        return best


@dataclass(frozen=True, kw_only=True)
class HypernymCandidates(Candidates):
    """For each query that needs hypernyms, a shortlist of `size` senses."""

    size: int
    retrieval_scores: dict[str, Array]
    """[candidate]: the terms of the score that the shortlist was selected by."""

    def rank_best(self, scores: Array) -> Array:
        """Return [segment, rank] of the highest-scoring senses."""
        order = np.argsort(-scores.reshape(-1, self.size), axis=1)[:, :HYPERNYM_COUNT]
        return np.take_along_axis(self.sense_ids.reshape(-1, self.size), order, 1)


def find_sense_candidates(
    inventory: Inventory, possible_lemmas: list[tuple[str, ...]]
) -> SenseCandidates:
    lemma_ids = inventory.find_lemma_ids([lemma for lemmas in possible_lemmas for lemma in lemmas])
    queries = get_segment_ids(np.array([len(lemmas) for lemmas in possible_lemmas], int))
    lemma_ids, queries = lemma_ids[lemma_ids >= 0], queries[lemma_ids >= 0]
    sense_counts = inventory.sense_counts_by_lemma[lemma_ids]
    entry_ids = concatenate_ranges(inventory.entry_starts[lemma_ids], sense_counts)
    query_indices, lengths = np.unique(np.repeat(queries, sense_counts), return_counts=True)
    return SenseCandidates(
        query_indices=query_indices,
        lengths=lengths,
        sense_ids=inventory.entry_sense_ids[entry_ids],
        entry_ids=entry_ids,
    )
