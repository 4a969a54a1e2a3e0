"""Retrieving the shortlist of senses that a query's hypernyms are ranked among."""

import numpy as np
import torch
from torch import Tensor

from core.data.inventory import Inventory
from core.data.term_names import split_qualifier
from core.inference.candidates import HypernymCandidates, find_sense_candidates
from core.inference.sense_vectors import SenseVectors
from core.utils.arrays import Array, get_batch_slices

SHORTLIST_SIZE = 100
VOTE_TEMPERATURE = 0.06
MASKED_LOGIT = -1e4
QUERY_BATCH_SIZE = 96
"""Large enough that the product with all sense vectors is not limited by memory bandwidth."""


def retrieve_hypernym_candidates(
    inventory: Inventory,
    sense_vectors: SenseVectors,
    unit_vectors: Tensor,
    lemmas: list[tuple[str, ...]],
    query_indices: Array,
    own_senses: Array | None = None,
) -> HypernymCandidates:
    """Shortlist by the parent vote: similar senses vote for themselves and for their parents.

    A query's element of `own_senses`, unless it is -1, neither votes nor is a candidate.
    """
    size = min(SHORTLIST_SIZE, len(inventory.graph) - (own_senses is not None))
    batches = [
        _retrieve_batch(
            inventory,
            unit_vectors[indices] @ sense_vectors.directions.T / VOTE_TEMPERATURE,
            [lemmas[i] for i in indices],
            None if own_senses is None else own_senses[indices],
            size,
        )
        for batch in get_batch_slices(len(query_indices), QUERY_BATCH_SIZE)
        for indices in [query_indices[batch]]
    ]
    scores = {name: np.concatenate([b[name].ravel() for b in batches]) for name in batches[0]}
    return HypernymCandidates(
        query_indices=query_indices,
        lengths=np.full(len(query_indices), size),
        sense_ids=scores.pop("sense_ids"),
        size=size,
        retrieval_scores=scores,
    )


def _retrieve_batch(
    inventory: Inventory,
    logits: Tensor,
    lemmas: list[tuple[str, ...]],
    own_senses: Array | None,
    size: int,
) -> dict[str, Array]:
    own_ids = [] if own_senses is None else own_senses.tolist()
    own_pairs = [i for i, s in enumerate(own_ids) if s >= 0], [s for s in own_ids if s >= 0]
    logits[own_pairs] = MASKED_LOGIT
    logits[:, ~inventory.has_prototype] = MASKED_LOGIT
    head_word_ids = [_find_head_word(possible[0], inventory) for possible in lemmas]
    known_senses = find_sense_candidates(inventory, lemmas)
    is_lemma_sense = np.zeros(logits.shape, bool)
    is_lemma_sense[known_senses.candidate_queries, known_senses.sense_ids] = True
    is_head_word_sense = inventory.entry_matrix[head_word_ids].toarray()

    def count_votes() -> Array:
        weights = logits.softmax(1).cpu().numpy()
        return weights + weights @ inventory.graph.parent_matrix

    votes = count_votes()
    # A lemma's known senses are the most similar, but seldom near its new sense in the graph.
    logits[torch.as_tensor(is_lemma_sense, device=logits.device)] = MASKED_LOGIT
    other_lemma_votes = count_votes()
    totals = torch.from_numpy(votes + other_lemma_votes + is_head_word_sense)
    totals[own_pairs] = -1
    sense_ids = totals.topk(size).indices.numpy()

    def select_shortlist(scores: Array) -> Array:
        return np.take_along_axis(scores, sense_ids, 1).astype(np.float32)

    return {
        "sense_ids": sense_ids,
        "log_vote": np.log(select_shortlist(votes) + 1e-9),
        "log_other_lemma_vote": np.log(select_shortlist(other_lemma_votes) + 1e-9),
        "is_head_word_sense": select_shortlist(is_head_word_sense),
        "is_lemma_sense": select_shortlist(is_lemma_sense),
    }


def _find_head_word(lemma: str, inventory: Inventory) -> int:
    """Return the id of the longest known lemma that ends a compound (`cell` in `blood_cell`)."""
    stem = split_qualifier(lemma)[0].partition("_of_")[0]
    min_suffix_length = 4 if lemma.isascii() else 1
    for start in range(1 if stem == lemma else 0, len(stem)):
        is_word_start = start == 0 or stem[start - 1] in "_-"
        suffix = stem[start:]
        if (is_word_start or len(suffix) >= min_suffix_length) and suffix in inventory.id_by_lemma:
            return inventory.id_by_lemma[suffix]
    return -1
