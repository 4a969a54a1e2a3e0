"""Taxonomy expansion: a ranker over names and definitions, fitted by holding out each leaf."""

import numpy as np
import torch
import torch.nn.functional as F

from core.data.term_index import get_term_index
from core.data.term_names import normalize_name
from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)
from core.inference.features.term_columns import TermBatch, compute_term_features
from core.inference.features.term_ranker import compute_ranker_logits, fit_ranker
from core.inference.shortlist import retrieve_hypernym_candidates
from core.utils.arrays import find_first_indices
from core.utils.tensors import compute_mean_directions

MAX_HELD_OUT_LEAVES = 3000
PRIORS = {
    "term_score": 1.0,
    # The ranker is complete by itself, so other groups get only the weight that dev supports.
    "log_containment": 0.0,
    "log_reverse_containment": 0.0,
    "has_no_examples": 0.0,
}


class TermFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        inventory, sample = examples.inventory, examples.prototype_set
        graph, is_name, vectors = inventory.graph, sample.is_gloss, examples.unit_vectors
        name_center = vectors[is_name].mean(0).half()
        names = F.normalize(vectors[is_name] - name_center)
        state = {
            "name_center": name_center,
            "names": compute_mean_directions(names, sample.sense_ids[is_name], len(graph)).half(),
            "definitions": compute_mean_directions(
                vectors[~is_name], sample.sense_ids[~is_name], len(graph)
            ).half(),
        }
        leaves = np.random.default_rng(0).permutation(np.flatnonzero(inventory.child_counts == 0))
        leaves, index = np.sort(leaves[:MAX_HELD_OUT_LEAVES]), get_term_index(inventory)
        # A sense's first name is its own, and the rest are synonyms.
        queries = TermBatch(
            names=[index.names[leaf] for leaf in leaves],
            definitions=[index.definitions[leaf] for leaf in leaves],
            name_vectors=names[find_first_indices(sample.sense_ids[is_name], leaves)],
            definition_vectors=state["definitions"][leaves].float(),
            own_senses=leaves,
        )
        candidates = retrieve_hypernym_candidates(
            inventory,
            examples.sense_vectors,
            queries.definition_vectors,
            [(normalize_name(name),) for name in queries.names],
            np.arange(len(leaves)),
            own_senses=leaves,
        )
        float_state = {name: tensor.float() for name, tensor in state.items()}
        features = compute_term_features(float_state, inventory, queries, candidates)
        is_correct = graph.parent_matrix[leaves[candidates.candidate_queries], candidates.sense_ids]
        return state | fit_ranker(features, is_correct.reshape(-1, candidates.size))

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        rows, terms, logits = batch.hypernyms.query_indices, batch.queries.terms, np.zeros(0)
        assert terms
        if len(rows):
            vectors = batch.sense_vectors.to_unit_vectors(terms.name_vectors[rows])
            names = [terms.names[row] for row in rows]
            queries = TermBatch(
                names=names,
                own_senses=batch.inventory.find_terms(names),
                definitions=[terms.definitions[row] for row in rows],
                name_vectors=F.normalize(vectors - state["name_center"]),
                definition_vectors=batch.unit_vectors[rows],
            )
            features = compute_term_features(state, batch.inventory, queries, batch.hypernyms)
            logits = compute_ranker_logits(state, torch.tensor(features).to(vectors)).cpu().numpy()
        return {"hypernym": FeatureTable({"term_score": logits.ravel()}, PRIORS)}
