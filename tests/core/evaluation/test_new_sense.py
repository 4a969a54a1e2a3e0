from types import SimpleNamespace

import numpy as np
import pytest

from core.evaluation import new_sense
from core.evaluation.intervals import compute_values


def test_precision_recall_and_f1():
    items = SimpleNamespace(
        is_new_sense_item=np.array([1, 1, 1, 1, 0], bool),
        labels=SimpleNamespace(is_new=np.array([1, 1, 1, 0, 0], bool)),
    )
    predictions = SimpleNamespace(is_new=np.array([1, 0, 0, 1, 1], bool))
    values = compute_values(
        {m.name: m.compute_ratio(items, predictions) for m in new_sense.METRICS}
    )
    assert values == pytest.approx(
        {"new_sense/precision": 1 / 2, "new_sense/recall": 1 / 3, "new_sense/f1": 2 / 5}
    )
