"""A classifier of contexts with a new sense, from leave-one-document-out labels on train."""

from typing import NamedTuple

import numpy as np
import torch

from core.data.inventory import TrainingSet
from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)
from core.utils.arrays import Array, count_group_members

L2_PENALTY = 4.0
COVARIATE_SCALE = 10.0
"""Scales the bias and count columns, so that the penalty barely affects them."""


class HoldoutLabels(NamedTuple):
    """The examples whose lemma occurs in another document. `is_new` excludes their own document."""

    rows: Array
    """Rows of the data set."""
    is_new: Array
    remaining_counts: Array
    """The lemma's examples in other documents."""
    repeat_counts: Array
    """The document's examples with this lemma and sense."""


def compute_holdout_labels(full_set: TrainingSet) -> HoldoutLabels:
    """An example without a document is held out alone."""
    examples = full_set.select_rows(~full_set.is_gloss)
    entry_ids = examples.entry_ids
    lemma_ids = examples.inventory.entry_lemma_ids[entry_ids]
    group_ids = np.where(examples.document_ids < 0, -1 - examples.rows, examples.document_ids)
    repeat_counts = count_group_members(entry_ids, group_ids)
    remaining_counts = np.bincount(lemma_ids)[lemma_ids] - count_group_members(lemma_ids, group_ids)
    is_new = repeat_counts == np.bincount(entry_ids)[entry_ids]
    columns = examples.rows, is_new, remaining_counts, repeat_counts
    return HoldoutLabels(*(column[remaining_counts > 0] for column in columns))


class NoveltyFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        """A logistic regression. The lemma's count is a covariate whose weight is discarded."""
        from sklearn.linear_model import LogisticRegression

        labels, width = compute_holdout_labels(examples.full_set), examples.unit_vectors.shape[1]
        _, indices, rows = np.intersect1d(
            labels.rows, examples.prototype_set.rows, return_indices=True
        )
        _, is_new, remaining_counts, repeat_counts = (column[indices] for column in labels)
        if is_new.all() or not is_new.any():
            return {"weights": torch.zeros(width).half()}
        covariates = COVARIATE_SCALE * np.column_stack(
            [np.ones(len(rows)), np.log(remaining_counts)]
        )
        x = np.hstack([examples.unit_vectors[rows].cpu().numpy(), covariates], dtype=np.float32)
        regression = LogisticRegression(
            C=1 / L2_PENALTY, fit_intercept=False, solver="newton-cholesky", tol=1e-5
        ).fit(x, is_new, sample_weight=repeat_counts**-0.5)
        return {"weights": torch.as_tensor(regression.coef_[0, :width]).half()}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        logits = (batch.unit_vectors @ state["weights"]).cpu().numpy()
        smoothed = batch.smooth_over_documents(logits[batch.senses.candidate_queries])
        columns = {"novelty": batch.senses.compute_max(smoothed)}
        return {"new_sense": FeatureTable(columns, {"novelty": 0.8})}
