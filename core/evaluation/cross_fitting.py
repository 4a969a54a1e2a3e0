"""Scoring dev out of sample: each fold is predicted by a rule that was fitted to the others."""

from collections.abc import Callable

import numpy as np

from core.evaluation.items import EvaluationItems
from core.inference.calibration.labels import GoldLabels
from core.inference.queries import TaskPredictions
from core.inference.scoring import CandidateScorer, DecisionRule
from core.utils.arrays import Array

FOLD_COUNT = 4


def assign_folds(items: EvaluationItems) -> Array:
    """Return each row's fold: by document, or by sentence if there are not two documents."""
    documents, sentences = (
        items.dataset.document_ids[items.rows],
        items.dataset.spans[items.rows, 0],
    )
    has_document = (documents >= 0) & (len(np.unique(documents[documents >= 0])) > 1)
    groups = np.where(has_document, documents, -1 - sentences)
    return np.unique(groups, return_inverse=True)[1] % FOLD_COUNT


def predict_out_of_fold(
    fit_rule: Callable[[CandidateScorer, GoldLabels, Array], DecisionRule],
    scorer: CandidateScorer,
    items: EvaluationItems,
) -> TaskPredictions:
    folds = assign_folds(items)
    by_fold = [
        fit_rule(scorer, items.labels, items.is_labelled & (folds != fold)).predict(
            scorer, folds == fold
        )
        for fold in range(folds.max() + 1)
    ]

    def select_rows(arrays: list[Array], row_folds: Array) -> Array:
        return np.stack(arrays)[row_folds, np.arange(len(row_folds))]

    return TaskPredictions(
        select_rows([p.sense_ids for p in by_fold], folds),
        select_rows([p.is_new for p in by_fold], folds),
        select_rows([p.hypernym_ids for p in by_fold], folds[items.is_hypernym_item]),
    )
