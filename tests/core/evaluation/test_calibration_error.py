import numpy as np
import pytest
import torch

from core.config.settings import Settings
from core.evaluation.calibration_error import compute_calibration_error
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer


def test_gaps_cancel_within_a_bin_but_not_between_bins():
    probabilities, outcomes = np.array([0.25, 0.25, 1.0, 0.9]), np.array([1, 0, 1, 0])
    assert compute_calibration_error(probabilities, outcomes) == pytest.approx((0.5 + 0.9) / 4)


def test_probabilities_are_calibrated_on_held_out_items():
    settings = Settings(epochs=1, hidden=16, max_false_containment=1)
    trainer = Trainer(settings, create_frozen_inputs(5000, 16000, 24), device=torch.device("cpu"))
    metrics = trainer.run_to_completion().test.metrics
    for task in ("wsd", "new_sense", "hypernym"):
        assert metrics[f"test/{task}/calibration_error"] < 0.05
