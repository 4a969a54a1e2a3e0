import numpy as np
import pytest
import torch

from core.config.settings import Settings
from core.evaluation.evaluator import compute_hierarchy_metrics
from core.evaluation.pairs import HierarchyPairs
from core.geometry.boxes.geometry import BoxGeometry


def test_identical_boxes_score_high_and_false_containment_detects_them():
    geometry = BoxGeometry(Settings(box_dim=1, gumbel_beta=0.01))
    pairs = HierarchyPairs(
        sense_count=3,
        sense_indices=np.arange(3),
        hypernym_pairs=np.array([[1, 0], [2, 0]]),
        non_hypernym_pairs=np.array([[1, 2], [2, 1]]),
        sibling_pairs=np.array([[1, 2], [2, 1]]),
    )
    identical = compute_hierarchy_metrics(
        geometry, torch.tensor([[0.0, 9]] * 3), pairs, torch.zeros(0, 2)
    )
    nested = compute_hierarchy_metrics(
        geometry, torch.tensor([[0.0, 100], [-5, 1], [5, 1]]), pairs, torch.zeros(0, 2)
    )
    assert identical["hierarchy/score"] > 0.99 and identical["hierarchy/false_containment"] > 0.99
    assert identical["hierarchy/average_precision"] == pytest.approx(2 / 6)
    assert identical["hierarchy/sibling_average_precision"] == pytest.approx(0.5)
    expected = {"score": 1, "false_containment": 0.01, "average_precision": 1}
    expected["sibling_average_precision"] = 1
    assert nested == pytest.approx({f"hierarchy/{k}": v for k, v in expected.items()}, abs=1e-3)
