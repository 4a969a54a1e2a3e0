"""The term ranker's input: how a term's name and definition relate to each candidate parent."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from torch import Tensor

from core.data.inventory import Inventory
from core.data.term_index import MATCH_COLUMNS, get_term_index
from core.inference.candidates import HypernymCandidates
from core.inference.features.protocol import Columns, State
from core.inference.shortlist import QUERY_BATCH_SIZE
from core.utils.arrays import Array, get_batch_slices

VOTE_TEMPERATURE = 0.07
MIN_VOTE = 1e-3


@dataclass(frozen=True, kw_only=True)
class TermBatch:
    names: list[str]
    definitions: list[str]
    name_vectors: Tensor
    definition_vectors: Tensor
    """Both are centred and of unit length."""
    own_senses: Array
    """A term that the inventory has is scored as if it lacked it. For a new term it is -1."""


def compute_term_features(
    state: State, inventory: Inventory, terms: TermBatch, candidates: HypernymCandidates
) -> Array:
    """Return [term, candidate, column] in float32."""
    sense_ids = candidates.sense_ids.reshape(-1, candidates.size)
    batches = [
        np.stack([*_compute_columns(state, inventory, terms, rows, sense_ids[rows]).values()], -1)
        for rows in get_batch_slices(len(sense_ids), QUERY_BATCH_SIZE)
    ]
    is_head_word = candidates.retrieval_scores["is_head_word_sense"].reshape(*sense_ids.shape, 1)
    return np.concatenate([np.concatenate(batches), is_head_word], -1, dtype=np.float32)


def _compute_columns(
    state: State, inventory: Inventory, terms: TermBatch, rows: slice, sense_ids: Array
) -> Columns:
    """Each column is [term, candidate]. A stored ranker depends on their order."""
    index, links = get_term_index(inventory), inventory.graph.parent_matrix
    names, definitions = terms.names[rows], terms.definitions[rows]
    name_vectors, vectors = terms.name_vectors[rows], terms.definition_vectors[rows]
    similarities = index.compute_similarities(names, definitions) | {
        "name": (name_vectors @ state["names"].T).cpu().numpy(),
        "definition": (vectors @ state["definitions"].T).cpu().numpy(),
        "name_to_definition": (name_vectors @ state["definitions"].T).cpu().numpy(),
        "definition_to_name": (vectors @ state["names"].T).cpu().numpy(),
    }

    def select_candidates(matrix: Array) -> Array:
        return np.take_along_axis(matrix, sense_ids, 1)

    is_own_sense = terms.own_senses[rows, None] == np.arange(len(inventory.graph))
    is_voter = inventory.has_prototype & ~is_own_sense
    child_counts = inventory.child_counts[sense_ids] - select_candidates(is_own_sense @ links)
    has_same_head = similarities.pop("head_word") * is_voter
    columns = {name: select_candidates(matrix) for name, matrix in similarities.items()}
    for name in ("name", "definition", "name_ngrams", "gloss_words"):
        weights = softmax(np.where(is_voter, similarities[name] / VOTE_TEMPERATURE, -np.inf), 1)
        columns[f"{name}_weight"] = select_candidates(weights)
        columns[f"{name}_log_vote"] = np.log(select_candidates(weights @ links) + MIN_VOTE)
    head_votes = select_candidates(has_same_head @ links)
    columns["head_word_vote"] = head_votes / (has_same_head.sum(1, keepdims=True) + 1)
    columns |= {"log_child_count": np.log1p(child_counts), "is_leaf": child_counts == 0}
    no_match = [0.0] * len(MATCH_COLUMNS)
    matches = np.array(
        [
            [by_sense.get(sense, no_match) for sense in own_candidates]
            for by_sense, own_candidates in zip(
                map(index.match_names, names, definitions), sense_ids.tolist(), strict=True
            )
        ]
    )
    return columns | dict(zip(MATCH_COLUMNS, np.moveaxis(matches, -1, 0), strict=True))
