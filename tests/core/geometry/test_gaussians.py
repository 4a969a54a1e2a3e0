import mpmath as mp
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.config.settings import Settings
from core.geometry.gaussians import GaussianGeometry

THRESHOLD, TEMPERATURE = 5, 0.5
GEOMETRY = GaussianGeometry(
    Settings(model="gaussians", gaussian_threshold=THRESHOLD, gaussian_temperature=TEMPERATURE)
)
EMBEDDINGS = st.lists(st.integers(-160, 160).map(lambda n: n / 8), min_size=4, max_size=4)


def to_log_p(divergence):
    return float(-mp.log(1 + ((1 + divergence) / (1 + THRESHOLD)) ** (1 / TEMPERATURE)))


@mp.workdps(40)
def compute_reference(x, y):
    terms = (
        (mp.exp(x[i + 2]) + mp.mpf(x[i] - y[i]) ** 2) / mp.exp(y[i + 2]) - 1 + y[i + 2] - x[i + 2]
        for i in range(2)
    )
    return to_log_p(mp.fsum(terms) / 2)


@given(x=EMBEDDINGS, y=EMBEDDINGS)
def test_containment_equals_40_digit_arithmetic(x, y):
    for a, b in ((x, y), (x, x)):
        expected = [compute_reference(a, b), compute_reference(b, a)]
        for compute in (
            GEOMETRY.compute_log_containment,
            GEOMETRY.compute_pairwise_log_containment,
        ):
            actual = [log_p.item() for log_p in compute(torch.tensor([a]), torch.tensor([b]))]
            assert actual == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_a_wide_density_contains_a_narrow_one_by_the_integral_that_defines_the_divergence():
    narrow, wide = (0.5, mp.exp(-1)), (0, mp.exp(1))

    def integrate_divergence(p, q):
        return mp.quad(
            lambda t: mp.npdf(t, *p) * mp.log(mp.npdf(t, *p) / mp.npdf(t, *q)), [-40, 0, 1, 40]
        )

    log_p = GEOMETRY.compute_log_containment(torch.tensor([0.5, -2]), torch.tensor([0.0, 2]))
    expected = [to_log_p(integrate_divergence(*pair)) for pair in ((narrow, wide), (wide, narrow))]
    assert [value.item() for value in log_p] == pytest.approx(expected, rel=1e-5)
    assert log_p[0].exp() > 0.5 > log_p[1].exp()


@pytest.mark.parametrize("log_variance", [20, 90, 1e30])
def test_values_and_gradients_are_finite_at_extreme_variances(log_variance):
    rows = [[mean, sign * log_variance] for mean in (0.0, 1e6) for sign in (-1, 0, 1)]
    x = torch.tensor(rows, requires_grad=True)
    by_row = GEOMETRY.compute_log_containment(x[:, None], x)
    log_p = torch.stack([*by_row, *GEOMETRY.compute_pairwise_log_containment(x, x)])
    assert log_p.isfinite().all() and torch.autograd.grad(log_p.sum(), x)[0].isfinite().all()
