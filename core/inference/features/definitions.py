"""WSD features for senses with few or no examples: their definitions, and their neighbours."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)
from core.utils.arrays import Array, select_row_entries
from core.utils.tensors import compute_dot_products, compute_mean_directions

PROJECTION_WIDTH = 256
RIDGE_PENALTY = 1.0
"""Relative to a covariance matrix's mean eigenvalue."""
PRIORS = {
    "definition_cosine": -1.0,
    "unseen_definition_cosine": 4.0,
    "projected_definition_cosine": 4.5,
    "neighbor_cosine": 1.2,
    "is_unseen_entry": 0.5,
    "is_unseen_sense": -0.8,
    # The other groups' priors were fitted without senses that have no examples.
    "log_sense_count": 0.6,
    "sense_rarity": 1.7,
    "sense_cosine": 3.0,
    "entry_cosine": 3.0,
}


class DefinitionFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        """Targets and definitions are standardised separately, because they are different texts."""
        sample, has_definition = examples.prototype_set, examples.inventory.has_prototype
        vectors = examples.definition_vectors
        assert vectors is not None
        definitions = vectors.new_zeros(len(has_definition), vectors.shape[1])
        definitions[has_definition] = F.normalize((vectors - vectors.mean(0)) * _get_scale(vectors))
        targets, sense_ids = (
            examples.unit_vectors[~sample.is_gloss],
            sample.sense_ids[~sample.is_gloss],
        )
        scale = _get_scale(targets)
        weights = torch.as_tensor(np.bincount(sense_ids)[sense_ids] ** -0.5).to(targets)
        projections = _fit_cca(F.normalize(targets * scale), definitions, sense_ids, weights)
        state = {"definitions": definitions.half(), "target_scale": scale}
        return state | dict(
            zip(("target_projection", "definition_projection"), projections, strict=True)
        )

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        inventory, candidates = batch.inventory, batch.senses
        senses, rows = np.unique(candidates.sense_ids, return_inverse=True)
        targets = F.normalize(batch.unit_vectors * state["target_scale"])
        definitions, links = state["definitions"][senses], inventory.graph.parent_matrix
        indices, neighbors = select_row_entries((links + links.T).tocsr(), senses)
        neighbor_directions = compute_mean_directions(
            batch.sense_vectors.directions[neighbors], indices, len(senses)
        )

        def compute_cosines(x: Tensor, y: Tensor) -> Array:
            products = compute_dot_products(
                F.normalize(x), candidates.candidate_queries, F.normalize(y), rows
            )
            return batch.smooth_over_documents(products)

        cosines = compute_cosines(targets, definitions)
        is_unseen = inventory.entry_counts[candidates.entry_ids] == 0
        columns = {
            "definition_cosine": cosines,
            "unseen_definition_cosine": cosines * is_unseen,
            "projected_definition_cosine": compute_cosines(
                targets @ state["target_projection"], definitions @ state["definition_projection"]
            ),
            "neighbor_cosine": compute_cosines(batch.unit_vectors, neighbor_directions),
            "is_unseen_entry": is_unseen.astype(float),
            "is_unseen_sense": (inventory.example_counts[candidates.sense_ids] == 0).astype(float),
        }
        return {"wsd": FeatureTable(columns, PRIORS)}


def _get_scale(vectors: Tensor) -> Tensor:
    return 1 / vectors.std(0).clamp(min=1e-6)


def _fit_cca(
    targets: Tensor, definitions: Tensor, sense_ids: Array, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Canonical correlation analysis of each example with its sense's definition.

    Return the two projections, with each component scaled by its correlation.
    """
    weighted = targets.T * (weights / weights.sum())
    x_whitening = _compute_whitening(weighted @ targets)
    y_whitening = _compute_whitening(definitions.T @ definitions / len(definitions))
    u, correlations, v = torch.linalg.svd(
        x_whitening @ weighted.matmul(definitions[sense_ids]) @ y_whitening
    )
    scales = correlations[:PROJECTION_WIDTH]
    return x_whitening @ u[:, : len(scales)] * scales, y_whitening @ v[: len(scales)].T * scales


def _compute_whitening(covariance: Tensor) -> Tensor:
    eigenvalues, eigenvectors = torch.linalg.eigh(covariance)
    return eigenvectors * (eigenvalues + RIDGE_PENALTY / len(covariance)) ** -0.5 @ eigenvectors.T
