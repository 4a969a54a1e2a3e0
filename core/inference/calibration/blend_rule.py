"""The blended rule: for each task, a regression over the columns of all feature groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from core.inference.calibration.conditional_logit import (
    compute_logits,
    fit_conditional_logit,
    fit_logistic_regression,
)
from core.inference.calibration.labels import GoldLabels
from core.inference.calibration.new_sense_threshold import fit_threshold
from core.inference.candidates import Candidates
from core.inference.features.protocol import CandidateBatch, FeatureTable, TaskFeatures, Weights
from core.inference.queries import TaskPredictions
from core.inference.scoring import CandidateScorer
from core.utils.arrays import Array, count_group_members

RELIABILITY_SUFFIX = "_reliability"
"""The column `x_reliability` is the factor in [0, 1] that `x` was scaled by. 0 means missing."""


@dataclass(frozen=True)
class BlendRule:
    wsd: Weights
    new_sense: Weights
    hypernym: Weights

    def predict(self, scorer: CandidateScorer, mask: Array | None = None) -> TaskPredictions:
        batch, features = scorer.batch, scorer.features
        hypernym_logits = compute_logits(features["hypernym"].columns, self.hypernym)
        return TaskPredictions(
            *predict_senses(batch, features, self.wsd, self.new_sense),
            batch.hypernyms.rank_best(hypernym_logits),
        )


def predict_senses(
    batch: CandidateBatch, features: TaskFeatures, wsd: Weights, new_sense: Weights
) -> tuple[Array, Array]:
    """Return each query's best sense, and whether its sense is new."""
    sense_logits = compute_logits(features["wsd"].columns, wsd)
    new_sense_logits = compute_logits(features["new_sense"].columns, new_sense)
    is_new = np.ones(len(batch.lemma_ids), bool)
    is_new[batch.senses.query_indices] = (new_sense_logits > 0) & batch.inventory.has_new_senses
    return batch.senses.select_best(sense_logits, len(is_new)), is_new


def fit_blend_rule(scorer: CandidateScorer, labels: GoldLabels, mask: Array) -> BlendRule:
    """Only the labels of the queries in `mask` are read."""
    batch, features = scorer.batch, scorer.features
    return BlendRule(
        wsd=fit_wsd(batch, features["wsd"], labels, mask),
        new_sense=fit_new_sense(batch, features["new_sense"], labels, mask),
        hypernym=fit_hypernym(batch, features["hypernym"], batch.hypernyms, labels, mask),
    )


def fit_wsd(batch: CandidateBatch, table: FeatureTable, labels: GoldLabels, mask: Array) -> Weights:
    is_correct = labels.match_senses(batch.senses) & mask[batch.senses.candidate_queries]
    return fit_conditional_logit(table, batch.senses.lengths, is_correct)


def fit_new_sense(
    batch: CandidateBatch, table: FeatureTable, labels: GoldLabels, mask: Array
) -> Weights:
    """Threshold by F1 under the predicted probabilities, because dev has few positive labels."""
    weights = fit_new_sense_regression(batch, table, labels, mask)
    rows = mask[batch.senses.query_indices]
    columns = {name: values[rows] for name, values in table.columns.items()}
    return fit_threshold(columns, weights, expit(compute_logits(columns, weights)))


def fit_new_sense_regression(
    batch: CandidateBatch, table: FeatureTable, labels: GoldLabels, mask: Array
) -> Weights:
    rows = mask[batch.senses.query_indices]
    table = FeatureTable({name: v[rows] for name, v in table.columns.items()}, table.priors)
    is_new = labels.is_new[batch.senses.query_indices[rows]]
    columns, means = dict(table.columns), {}
    for name in table.columns:
        if (reliability := columns.pop(name + RELIABILITY_SUFFIX, None)) is None:
            continue
        if reliability.any():  # Centre the column, so that an unobserved value is neutral.
            means[name] = float(columns[name].sum() / reliability.sum())
            columns[name] = columns[name] - means[name] * reliability
        else:
            del columns[name]
    weights = fit_logistic_regression(FeatureTable(columns, table.priors), is_new)
    return weights | {k + RELIABILITY_SUFFIX: -mean * weights[k] for k, mean in means.items()}


def fit_hypernym(
    batch: CandidateBatch,
    table: FeatureTable,
    candidates: Candidates,
    labels: GoldLabels,
    mask: Array,
) -> Weights:
    """Repeated lemmas are down-weighted: a new sense often occurs dozens of times in a document."""
    lemmas, is_used = batch.queries.lemmas, mask[candidates.query_indices]
    lemma_ids = np.unique([lemmas[i] for i in candidates.query_indices], return_inverse=True)[1]
    is_correct = labels.match_hypernyms(
        candidates.sense_ids.reshape(-1, candidates.lengths.max(initial=1))
    )
    return fit_conditional_logit(
        table,
        candidates.lengths,
        (is_correct & is_used[:, None]).ravel(),
        count_group_members(lemma_ids, is_used) ** -0.5,
    )
