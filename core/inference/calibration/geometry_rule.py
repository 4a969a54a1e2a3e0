"""The geometry's own predictions: the blended rule with no other feature group and no shortlist."""

from dataclasses import dataclass

import numpy as np

from core.inference.calibration.blend_rule import (
    fit_hypernym,
    fit_new_sense,
    fit_wsd,
    predict_senses,
)
from core.inference.calibration.labels import GoldLabels
from core.inference.candidates import Candidates
from core.inference.features.geometry import HYPERNYM_PRIORS, compress_scores
from core.inference.features.protocol import FeatureTable, Weights
from core.inference.queries import TaskPredictions
from core.inference.scoring import CandidateScorer
from core.utils.arrays import Array, select_row_entries

SAMPLED_CANDIDATE_COUNT = 32
"""Per query. A conditional logit can be fitted on the gold and a uniform sample of the rest."""


@dataclass(frozen=True)
class GeometryRule:
    wsd: Weights
    new_sense: Weights
    hypernym: Weights

    def predict(self, scorer: CandidateScorer, mask: Array | None = None) -> TaskPredictions:
        senses = predict_senses(scorer.batch, scorer.geometry_features, self.wsd, self.new_sense)
        if not self.hypernym:  # A geometry with no scores has only its own ranking.
            return TaskPredictions(*senses, next(iter(scorer.rankings.values())))
        return TaskPredictions(*senses, scorer.rank_all_senses(self.hypernym, mask))


def fit_geometry_rule(scorer: CandidateScorer, labels: GoldLabels, mask: Array) -> GeometryRule:
    """Only the labels of the queries in `mask` are read."""
    batch, features = scorer.batch, scorer.geometry_features
    new_sense = _set_bias_prior(features["new_sense"], batch.senses.query_indices, labels, mask)
    candidates = _sample_hypernym_candidates(scorer, labels)
    columns = {k: compress_scores(v) for k, v in scorer.compute_scores(candidates).items()}
    table = FeatureTable(columns, HYPERNYM_PRIORS)
    return GeometryRule(
        wsd=fit_wsd(batch, features["wsd"], labels, mask),
        new_sense=fit_new_sense(batch, new_sense, labels, mask),
        hypernym=fit_hypernym(batch, table, candidates, labels, mask) if columns else {},
    )


def _set_bias_prior(
    table: FeatureTable, queries: Array, labels: GoldLabels, mask: Array
) -> FeatureTable:
    """Under the priors, an average query has the observed rate of new senses."""
    rows = mask[queries]
    new_count, count = labels.is_new[queries[rows]].sum(), rows.sum()
    prior_sum = sum(table.priors.get(k, 0) * v[rows].sum() for k, v in table.columns.items())
    prior = np.log((new_count + 1) / (count - new_count + 1)) - prior_sum / max(count, 1)
    return FeatureTable(table.columns, table.priors | {"bias": float(prior)})


def _sample_hypernym_candidates(scorer: CandidateScorer, labels: GoldLabels) -> Candidates:
    """Each query's first candidate is a gold hypernym, unless none has a prototype."""
    queries, senses = scorer.batch.hypernyms.query_indices, scorer.prototype_senses
    sense_ids = np.random.default_rng(0).choice(senses, (len(queries), SAMPLED_CANDIDATE_COUNT))
    rows, golds = select_row_entries(labels.hypernyms, np.arange(len(queries)))
    has_prototype = scorer.batch.inventory.has_prototype[golds]
    sense_ids[rows[has_prototype], 0] = golds[has_prototype]
    lengths = np.full(len(queries), SAMPLED_CANDIDATE_COUNT)
    return Candidates(query_indices=queries, lengths=lengths, sense_ids=sense_ids.ravel())
