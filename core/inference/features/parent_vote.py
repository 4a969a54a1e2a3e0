"""Hypernym features: the votes of similar senses, and the cosine to a candidate's children."""

import numpy as np

from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)
from core.utils.tensors import compute_dot_products, compute_mean_directions

PRIORS = {
    "log_vote": 0.1,
    "log_other_lemma_vote": 0.5,
    "is_head_word_sense": 3.4,
    "is_lemma_sense": -4.8,
    "child_cosine": 3.4,
}


class ParentVoteFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        graph = examples.inventory.graph
        children, parents = graph.parent_matrix.nonzero()
        directions = compute_mean_directions(
            examples.sense_vectors.directions[children], parents.astype(np.int64), len(graph)
        )
        return {"child_directions": directions.half()}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        candidates = batch.hypernyms
        cosines = compute_dot_products(
            batch.unit_vectors,
            candidates.candidate_queries,
            state["child_directions"],
            candidates.sense_ids,
        )
        columns = candidates.retrieval_scores | {"child_cosine": cosines}
        return {"hypernym": FeatureTable(columns, PRIORS)}
