"""A ridge classifier per ambiguous lemma for WSD, and compressed geometry scores for hypernyms."""

import numpy as np
import torch
from torch import Tensor

from core.inference.features.geometry import compress_scores
from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    GeometryScores,
    State,
    TaskFeatures,
    TrainingExamples,
)

RIDGE_PENALTY = 0.1
WSD_PRIORS = {
    "ridge_score": 1.0,
    # The classifier correlates with other groups' columns, which changes their best weights.
    "sense_cosine": 0.7,
    "entry_cosine": 3.7,
    "sense_rarity": 2.9,
    "log_containment": 1.5,
    "log_reverse_containment": 2.1,
}
CONTAINMENT_PRIORS = {
    "log_containment_compressed": 0.4,
    "log_reverse_containment_compressed": 0.3,
    # Those two lower the logit of every candidate with a prototype by about 1.
    "has_no_examples": -4.0,
}


class ExtraEvidenceFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        """Each classifier is fitted to the lemma's examples and its senses' glosses."""
        inventory, sample = examples.inventory, examples.prototype_set
        gloss_rows = np.full(len(inventory.graph), -1)
        gloss_rows[sample.sense_ids[sample.is_gloss]] = np.flatnonzero(sample.is_gloss)
        lemma_ids, sense_ids, _ = inventory.entries[inventory.entry_counts > 0].T
        gloss_rows = gloss_rows[sense_ids]
        rows = np.append(np.flatnonzero(~sample.is_gloss), gloss_rows[gloss_rows >= 0])
        example_entries = inventory.attested_indices[sample.entry_ids[~sample.is_gloss]]
        entry_ids = np.append(example_entries, np.flatnonzero(gloss_rows >= 0))
        order = np.argsort(entry_ids, kind="stable")
        rows, entry_ids = rows[order], entry_ids[order]
        entry_starts = np.searchsorted(lemma_ids, np.arange(len(inventory.lemmas) + 1))
        row_starts, vectors = np.searchsorted(entry_ids, entry_starts), examples.unit_vectors
        weights = vectors.new_zeros(len(sense_ids), vectors.shape[1])
        for lemma in np.flatnonzero(np.diff(entry_starts) > 1):
            lemma_rows = slice(*row_starts[lemma : lemma + 2])
            entries = np.arange(*entry_starts[lemma : lemma + 2])
            targets = torch.as_tensor(entries[:, None] == entry_ids[lemma_rows]).to(vectors)
            weights[entries] = _solve_ridge(vectors[rows[lemma_rows]], targets)
        return {"ridge_weights": weights.half()}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        senses, scores = batch.senses, batch.compute_entry_products(state["ridge_weights"])
        # Different lemmas' classifiers are not comparable, so each one's best sense scores 0.
        starts = np.flatnonzero(np.isin(senses.entry_ids, batch.inventory.entry_starts))
        scores -= np.repeat(
            np.maximum.reduceat(scores, starts), np.diff(starts, append=len(scores))
        )
        columns = {"ridge_score": batch.smooth_over_documents(scores)}
        return {"wsd": FeatureTable(columns, WSD_PRIORS)}

    def compute_geometry_features(
        self, state: State, batch: CandidateBatch, scores: GeometryScores
    ) -> TaskFeatures:
        columns = {f"{name}_compressed": compress_scores(v) for name, v in scores.hypernyms.items()}
        priors = CONTAINMENT_PRIORS if "log_containment_compressed" in columns else {}
        return {"hypernym": FeatureTable(columns, priors)}


def _solve_ridge(x: Tensor, targets: Tensor) -> Tensor:
    """Return [class, width] from [example, width] and [class, example], in closed form."""
    use_dual = len(x) < x.shape[1]  # Both forms give the same result; solve the smaller.
    gram = x @ x.T if use_dual else x.T @ x
    gram.diagonal().add_(RIDGE_PENALTY)
    solution = torch.linalg.solve(gram, targets if use_dual else targets @ x, left=False)
    return solution @ x if use_dual else solution
