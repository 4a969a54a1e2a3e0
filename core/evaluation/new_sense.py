"""Metrics of new-sense detection: does training have this lemma with this sense?"""

from typing import TYPE_CHECKING

from core.evaluation.metric import Ratio, TaskMetric

if TYPE_CHECKING:
    from core.evaluation.items import EvaluationItems
    from core.inference.queries import TaskPredictions


def compute_f1(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    """If no gold item is new, the denominator is 0, which omits the metric."""
    predicted, gold = predictions.is_new & items.is_new_sense_item, items.labels.is_new
    return 2 * (predicted & gold), (predicted.astype(int) + gold) * gold.any()


def compute_precision(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    """With no positive prediction it is 0, so that it is defined whenever recall is."""
    predicted, gold = predictions.is_new & items.is_new_sense_item, items.labels.is_new
    return predicted & gold, predicted if predicted.any() else gold


def compute_recall(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    return predictions.is_new & items.labels.is_new, items.labels.is_new


METRICS = (
    TaskMetric(
        name="new_sense/f1",
        title="new F1",
        direction="maximize",
        item_kind="new_sense_new",
        compute_ratio=compute_f1,
    ),
    TaskMetric(
        name="new_sense/precision",
        direction="maximize",
        item_kind="new_sense_new",
        compute_ratio=compute_precision,
    ),
    TaskMetric(
        name="new_sense/recall",
        direction="maximize",
        item_kind="new_sense_new",
        compute_ratio=compute_recall,
    ),
)
