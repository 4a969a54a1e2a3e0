import numpy as np
import pytest

from core.evaluation.intervals import compute_confidence_intervals


def compute_interval(values, lemmas=None, baseline=None):
    def to_ratios(numerators):
        return {"m": (np.array(numerators, float), np.ones(len(values)))}

    lemmas = range(len(values)) if lemmas is None else lemmas
    baseline = None if baseline is None else to_ratios(baseline)
    return compute_confidence_intervals(to_ratios(values), list(lemmas), baseline).get("m")


def test_entire_lemmas_are_resampled():
    values = np.arange(200) < 100
    assert compute_interval(values) == pytest.approx([0.43, 0.57], abs=0.015)
    assert compute_interval(values, np.arange(200) // 20) == pytest.approx([0.2, 0.8], abs=0.06)


def test_few_lemmas_give_no_interval():
    assert compute_interval([0, 1]) is None
    assert compute_interval([0, 1] * 50, [1, 2, 3, 4] * 25) is None


@pytest.mark.parametrize("value", [0, 0.5, 1])
def test_equal_values_give_a_wide_interval(value):
    low, high = compute_interval([value] * 8)
    assert low <= value <= high and high - low > 0.19


@pytest.mark.parametrize(("count", "probability"), [(6, 0.9), (15, 0.1), (30, 0.5)])
def test_small_samples_cover_the_true_value(count, probability):
    from scipy.stats import binom

    intervals = [compute_interval(np.arange(count) < k) for k in range(count + 1)]
    is_covered = [low <= probability <= high for low, high in intervals]
    assert binom.pmf(range(count + 1), count, probability) @ is_covered > 0.93


def test_a_paired_interval_ignores_what_the_two_systems_share():
    baseline = np.arange(400) < 200
    low, high = compute_interval(np.arange(400) < 212, baseline=baseline)
    assert 0 < low < 0.03 < high < 0.06
    low, high = compute_interval(baseline[196:204], baseline=baseline[196:204])
    assert low < -0.1 and high > 0.1
