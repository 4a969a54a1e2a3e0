import pytest

from core.evaluation.official_f1 import score_keys


def test_any_gold_key_is_correct_and_unanswered_instances_lower_recall():
    numerators, denominators = score_keys(["a", "b"], {"a": "k2"}, {"a": ["k1", "k2"], "b": ["k3"]})
    assert numerators.sum() / denominators.sum() == pytest.approx(2 / 3)
