import numpy as np
import pytest

from core.inference.calibration.conditional_logit import compute_logits, fit_conditional_logit
from core.inference.features.protocol import FeatureTable


@pytest.mark.parametrize("scale", [1e-2, 1, 1e4])
def test_the_true_weights_are_recovered_at_any_scale(scale):
    rng = np.random.default_rng(0)
    columns = dict(zip("ab", rng.normal(size=(2, 30_000)), strict=True))
    utilities = (compute_logits(columns, {"a": 2, "b": -1}) + rng.gumbel(size=30_000)).reshape(
        -1, 3
    )
    is_correct = (utilities == utilities.max(1, keepdims=True)).ravel()
    table = FeatureTable({"a": columns["a"] * scale, "b": columns["b"]})
    weights = fit_conditional_logit(table, np.full(10_000, 3), is_correct)
    assert (weights["a"] * scale, weights["b"]) == pytest.approx((2, -1), abs=0.1)


def test_a_column_without_information_keeps_its_prior():
    columns = {"constant": np.ones(4), "varied": np.array([1.0, 0, 1, 0])}
    table, lengths = FeatureTable(columns, {"constant": 3.4}), np.array([2, 2])
    weights = fit_conditional_logit(table, lengths, np.array([True, False, True, False]))
    assert weights["constant"] == pytest.approx(3.4) and weights["varied"] > 0
    assert fit_conditional_logit(table, lengths, np.zeros(4, bool)) == {
        "constant": 3.4,
        "varied": 0,
    }
