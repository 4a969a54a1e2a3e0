"""Metrics of word sense disambiguation (WSD): which of the lemma's training senses is this?"""

from typing import TYPE_CHECKING

from core.evaluation.metric import Ratio, TaskMetric

if TYPE_CHECKING:
    from core.evaluation.items import EvaluationItems
    from core.inference.queries import TaskPredictions


def compute_accuracy(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    is_correct = items.labels.match_predictions(predictions.sense_ids)
    return is_correct & items.is_wsd_item, items.is_wsd_item


def compute_rare_accuracy(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    is_correct, _ = compute_accuracy(items, predictions)
    return is_correct & items.is_rare_item, items.is_rare_item


METRICS = (
    TaskMetric(
        name="wsd/accuracy",
        title="WSD",
        direction="maximize",
        item_kind="wsd",
        compute_ratio=compute_accuracy,
    ),
    TaskMetric(
        name="wsd/accuracy_rare",
        direction="maximize",
        item_kind="wsd_rare",
        compute_ratio=compute_rare_accuracy,
    ),
)
