"""The expected calibration error (ECE) of each task's probabilities."""

from typing import TYPE_CHECKING

import numpy as np

from core.evaluation.metric import CalibrationMetric
from core.utils.arrays import Array, compute_segment_argmax

if TYPE_CHECKING:
    from scipy import sparse

    from core.evaluation.items import EvaluationItems
    from core.inference.calibration.probabilities import Probabilities

BIN_COUNT = 10


def compute_calibration_error(probabilities: Array, outcomes: Array) -> float:
    """Return the mean gap between probability and frequency, over bins of equal width."""
    bins = (probabilities * BIN_COUNT).astype(int).clip(max=BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, probabilities - outcomes)).sum() / len(bins))


def _select_maxima(matrix: "sparse.csr_array") -> tuple[Array, Array]:
    """Return each row's largest element's column and value. An empty row has the value 0."""
    columns, values = np.zeros(matrix.shape[0], int), np.zeros(matrix.shape[0])
    rows = np.flatnonzero(np.diff(matrix.indptr))
    entries = compute_segment_argmax(matrix.data, matrix.indptr[rows])
    columns[rows], values[rows] = matrix.indices[entries], matrix.data[entries]
    return columns, values


def _select_senses(items: "EvaluationItems", probabilities: "Probabilities") -> tuple[Array, Array]:
    """The most probable sense of every labelled example that has a candidate."""
    sense_ids, values = _select_maxima(probabilities.senses)
    is_item = items.is_labelled & (values > 0)
    return values[is_item], items.labels.match_predictions(sense_ids)[is_item]


def _select_new_senses(
    items: "EvaluationItems", probabilities: "Probabilities"
) -> tuple[Array, Array]:
    is_item = items.is_new_sense_item
    return probabilities.new_sense[is_item], items.labels.is_new[is_item]


def _select_hypernyms(
    items: "EvaluationItems", probabilities: "Probabilities"
) -> tuple[Array, Array]:
    """The most probable hypernym of every hypernym item."""
    if probabilities.hypernyms is None:
        return np.zeros(0), np.zeros(0)
    sense_ids, values = _select_maxima(probabilities.hypernyms)
    return values, items.labels.match_hypernyms(sense_ids[:, None])[:, 0]


METRICS = (
    CalibrationMetric(
        name="wsd/calibration_error",
        direction="minimize",
        item_kind="examples",
        select_outcomes=_select_senses,
    ),
    CalibrationMetric(
        name="new_sense/calibration_error",
        direction="minimize",
        item_kind="new_sense",
        select_outcomes=_select_new_senses,
    ),
    CalibrationMetric(
        name="hypernym/calibration_error",
        direction="minimize",
        item_kind="hypernym",
        select_outcomes=_select_hypernyms,
    ),
)
