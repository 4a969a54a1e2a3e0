"""The blended rule's scores as probabilities: of each sense, of a new one, and of each hypernym."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp, softmax

from core.inference.calibration.blend_rule import BlendRule, fit_new_sense_regression
from core.inference.calibration.conditional_logit import compute_logits, fit_conditional_logit
from core.inference.calibration.labels import GoldLabels
from core.inference.candidates import Candidates
from core.inference.features.protocol import Columns, FeatureTable, Weights
from core.inference.scoring import CandidateScorer
from core.utils.arrays import Array, get_segment_ids

HYPERNYM_PRIORS = {"logit": 1.0, "is_rejection": -2.0}


@dataclass(frozen=True, kw_only=True)
class Probabilities:
    senses: sparse.csr_array
    """[query, sense]. A row sums to 1 with its element of `new_sense`."""
    new_sense: Array
    """[query]"""
    hypernyms: sparse.csr_array | None
    """[hypernym query, sense]. A row's remainder is the probability that none is correct."""


@dataclass(frozen=True)
class ProbabilityModel:
    new_sense: Weights
    """The blended rule's regression, before its bias is shifted to the threshold of best F1."""
    hypernym: Weights
    """Of a softmax over the shortlist and its rejection. Empty if dev had no hypernym items."""

    def compute_probabilities(self, rule: BlendRule, scorer: CandidateScorer) -> Probabilities:
        batch, features = scorer.batch, scorer.features
        senses, new_sense = batch.senses, np.ones(len(batch.lemma_ids))
        new_logits = compute_logits(features["new_sense"].columns, self.new_sense)
        new_sense[senses.query_indices] = expit(new_logits) * batch.inventory.has_new_senses
        sense_logits = compute_logits(features["wsd"].columns, rule.wsd)
        sense_values = _compute_softmax(senses, sense_logits) * (
            1 - new_sense[senses.candidate_queries]
        )
        sense_count, hypernyms = len(batch.inventory.graph), None
        if self.hypernym:
            logits = compute_logits(_build_hypernym_columns(rule, scorer), self.hypernym)
            values = softmax(logits.reshape(-1, batch.hypernyms.size + 1), 1)[:, :-1]
            pairs = get_segment_ids(batch.hypernyms.lengths), batch.hypernyms.sense_ids
            hypernyms = sparse.csr_array((values.ravel(), pairs), (len(values), sense_count))
        # A sense that two of a query's possible lemmas share gets the sum.
        pairs = senses.candidate_queries, senses.sense_ids
        return Probabilities(
            senses=sparse.csr_array((sense_values, pairs), (len(new_sense), sense_count)),
            new_sense=new_sense,
            hypernyms=hypernyms,
        )


def fit_probability_model(
    rule: BlendRule, scorer: CandidateScorer, labels: GoldLabels, mask: Array
) -> ProbabilityModel:
    """Only the labels of the queries in `mask` are read."""
    batch, candidates = scorer.batch, scorer.batch.hypernyms
    new_sense = fit_new_sense_regression(batch, scorer.features["new_sense"], labels, mask)
    if not (is_used := mask[candidates.query_indices]).any():
        return ProbabilityModel(new_sense, {})
    is_gold = labels.match_hypernyms(candidates.sense_ids.reshape(-1, candidates.size))
    is_correct = np.column_stack([is_gold, ~is_gold.any(1)]) & is_used[:, None]
    table = FeatureTable(_build_hypernym_columns(rule, scorer), HYPERNYM_PRIORS)
    hypernym = fit_conditional_logit(table, candidates.lengths + 1, is_correct.ravel())
    return ProbabilityModel(new_sense, hypernym)


def _compute_softmax(candidates: Candidates, logits: Array) -> Array:
    exponentials = np.exp(logits - candidates.compute_max(logits).repeat(candidates.lengths))
    return exponentials / np.add.reduceat(exponentials, candidates.starts).repeat(
        candidates.lengths
    )


def _build_hypernym_columns(rule: BlendRule, scorer: CandidateScorer) -> Columns:
    logits = compute_logits(scorer.features["hypernym"].columns, rule.hypernym)
    logits = logits.reshape(-1, scorer.batch.hypernyms.size)
    totals = logsumexp(logits, axis=1, keepdims=True)
    zeros, ones = np.zeros_like(logits), np.ones_like(totals)
    return {
        "logit": np.hstack([logits - totals, np.zeros_like(totals)]).ravel(),
        "is_rejection": np.hstack([zeros, ones]).ravel(),
    }
