"""Comparing queries' embeddings with their candidates' prototypes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from core.geometry.protocol import Geometry
from core.inference.candidates import Candidates
from core.inference.feature_extractor import CandidateFeatures
from core.inference.features.geometry import build_standalone_features, compress_scores
from core.inference.features.protocol import (
    CandidateBatch,
    Columns,
    GeometryScores,
    TaskFeatures,
    Weights,
)
from core.inference.queries import HYPERNYM_COUNT, TaskPredictions
from core.utils.arrays import Array
from core.utils.tensors import map_row_pairs

MAX_PAIR_COUNT = 1 << 19
"""Of queries and senses that are scored at a time."""


@dataclass(frozen=True)
class CandidateScorer:
    """Computes, on first use, each kind of score that a decision rule reads."""

    geometry: Geometry
    prototypes: Tensor
    embeddings: Tensor
    candidate_features: CandidateFeatures
    _scores_by_candidates: dict[object, Columns] = field(default_factory=dict, init=False)

    @property
    def batch(self) -> CandidateBatch:
        return self.candidate_features.batch

    @cached_property
    def features(self) -> TaskFeatures:
        """The blended rule's input."""
        scores = GeometryScores(self._sense_scores, self.compute_scores(self.batch.hypernyms))
        return self.candidate_features.merge_tables(scores)

    @cached_property
    def geometry_features(self) -> TaskFeatures:
        """The geometry rule's input. A geometry with no scores has its similarity instead."""
        scores = self._sense_scores or {"similarity": self.similarities}
        return build_standalone_features(self.batch, scores)

    @cached_property
    def similarities(self) -> Array:
        """[sense candidate]: the input of the thesis's WSD and new-sense rules."""
        senses = self.batch.senses
        pairs = self.embeddings, senses.candidate_queries, self.prototypes, senses.sense_ids
        return torch.cat([*map_row_pairs(self.geometry.compute_similarity, *pairs)]).cpu().numpy()

    @cached_property
    def prototype_senses(self) -> Array:
        """All senses, except a root that has no examples."""
        return np.flatnonzero(self.batch.inventory.has_prototype)

    @cached_property
    def rankings(self) -> dict[float | None, Array]:
        """The thesis's hypernym rule, by `beta`. A query with no hypernym gets the root."""
        sense_ids = self.prototype_senses
        queries = self.embeddings[self.batch.hypernyms.query_indices]
        by_beta = self.geometry.rank_hypernyms(queries, self.prototypes[sense_ids], HYPERNYM_COUNT)
        rankings = {}
        for beta, indices in by_beta.items():
            ranked = np.append(sense_ids, -1)[indices.cpu().numpy()]
            ranked[:, 0] = ranked[:, 0].clip(min=0)
            rankings[beta] = ranked
        return rankings

    def rank_all_senses(self, weights: Weights, mask: Array | None) -> Array:
        """Return [hypernym query, rank] by the weighted scores. Outside `mask` it is -1."""
        queries, senses = self.batch.hypernyms.query_indices, self.prototype_senses
        ranked = np.full((len(queries), min(HYPERNYM_COUNT, len(senses))), -1)
        selected = np.arange(len(queries)) if mask is None else np.flatnonzero(mask[queries])
        prototypes, batch_size = self.prototypes[senses], max(1, MAX_PAIR_COUNT // len(senses))
        for start in range(0, len(selected), batch_size):
            rows = selected[start : start + batch_size]
            scores = self.geometry.compute_pairwise_scores(
                self.embeddings[queries[rows]], prototypes
            )
            logits = sum(w * compress_scores(scores[k].cpu().numpy()) for k, w in weights.items())
            ranked[rows] = senses[torch.as_tensor(logits).topk(ranked.shape[1]).indices.numpy()]
        return ranked

    @cached_property
    def _sense_scores(self) -> Columns:
        return self.compute_scores(self.batch.senses)

    def compute_scores(self, candidates: Candidates) -> Columns:
        """The result is cached, because each fold's fit asks for the same candidates."""
        key = candidates.candidate_queries.tobytes(), candidates.sense_ids.tobytes()
        if key not in self._scores_by_candidates:
            self._scores_by_candidates[key] = self._score_pairs(candidates)
        return self._scores_by_candidates[key]

    def _score_pairs(self, candidates: Candidates) -> Columns:
        pairs = self.embeddings, candidates.candidate_queries, self.prototypes, candidates.sense_ids
        batches = list(map_row_pairs(self.geometry.compute_scores, *pairs))
        # A root without examples has no prototype, so its scores are 0.
        has_prototype = self.batch.inventory.has_prototype[candidates.sense_ids]
        return {
            name: np.where(has_prototype, torch.cat([b[name] for b in batches]).cpu().numpy(), 0)
            for name in batches[0]
        }


class DecisionRule(Protocol):
    def predict(self, scorer: CandidateScorer, mask: Array | None = None) -> TaskPredictions:
        """The predictions for queries outside `mask` may be omitted."""
