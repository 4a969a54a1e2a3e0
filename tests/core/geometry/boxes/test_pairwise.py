import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.geometry.boxes import pairwise
from core.geometry.boxes.gumbel import compute_log_containment
from core.geometry.boxes.pairwise import compute_pairwise_log_containment
from core.geometry.log_space import log1mexp
from tests.support.boxes import TEMPERATURES, create_box, create_random_boxes


@pytest.fixture(autouse=True)
def kernels_at_any_size(monkeypatch):
    monkeypatch.setattr(pairwise, "MIN_KERNEL_ELEMENTS", 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "blocks"])
@given(
    st.integers(0, 999), st.sampled_from([1, 2, 9, 64]), st.sampled_from([1, 7, 513]), TEMPERATURES
)
def test_all_pairs_equal_the_plain_formula(monkeypatch, dtype, seed, box_dim, count, temperature):
    x, y = (create_random_boxes(n, box_dim, seed + i, dtype) for i, n in enumerate((5, count)))
    weights = torch.rand(2, 5, count, generator=torch.Generator().manual_seed(seed))

    def add_gradients(outputs):
        gradients = torch.autograd.grad((torch.stack(outputs) * weights).sum(), (x, y))
        return [output.to(dtype) for output in outputs] + [
            g / g.abs().max().clamp(min=1) for g in gradients
        ]

    monkeypatch.setattr(pairwise, "BLOCK_ELEMENTS", 2 * count * box_dim)
    actual = add_gradients(compute_pairwise_log_containment(x, y, temperature))
    expected = add_gradients(compute_log_containment(x.double()[:, None], y.double(), temperature))
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)


@given(st.integers(0, 999), st.sampled_from([1, 9]), st.sampled_from([1, 7, 513]), TEMPERATURES)
def test_indexed_pairs_equal_the_plain_formula(seed, box_dim, count, temperature):
    x, y = (create_random_boxes(n, box_dim, seed + i) for i, n in enumerate((5, 40)))
    indices = torch.randint(40, (5, count), generator=torch.Generator().manual_seed(seed))

    def add_gradients(outputs):
        gradients = torch.autograd.grad(outputs[0].mean() + 2 * outputs[1].mean(), (x, y))
        return [output.float() for output in outputs] + [
            g / g.abs().max().clamp(min=1) for g in gradients
        ]

    actual = pairwise.compute_indexed_log_containment(x, y, indices, temperature)
    expected = compute_log_containment(x.double()[:, None], y.double()[indices], temperature)
    torch.testing.assert_close(add_gradients(actual), add_gradients(expected), rtol=1e-3, atol=1e-3)


@given(st.integers(0, 999), st.sampled_from([1, 9]), st.sampled_from([1, 7, 513]), TEMPERATURES)
def test_rows_equal_the_plain_formula(seed, box_dim, count, temperature):
    x, y = (create_random_boxes(count, box_dim, seed + i).detach() for i in range(2))
    actual = pairwise.compute_row_log_containment(x, y, temperature)
    expected = compute_log_containment(x.double(), y.double(), temperature)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, check_dtype=False)


@pytest.mark.parametrize("weight", [1e-12, 1e6])
@pytest.mark.parametrize("distance", [37, 1e4])
def test_the_most_distant_pairs_keep_their_gradients(distance, weight):
    x, y = (create_box(*[(c - 0.5, c + 0.5)] * 40).requires_grad_() for c in (-distance, distance))
    actual, expected = (
        (log_p, torch.autograd.grad(weight * log_p.sum(), y)[0] / weight)
        for log_p, _ in (
            compute_pairwise_log_containment(x, y, 1),
            compute_log_containment(x[:, None], y, 1),
        )
    )
    torch.testing.assert_close(actual, expected)


@given(st.integers(0, 999), TEMPERATURES)
def test_nested_boxes_have_non_positive_log_p_and_finite_gradients(seed, temperature):
    inner = create_random_boxes(20, 64, seed)
    outer = inner * torch.tensor([1.0, 3.0]).repeat_interleave(64)
    log_p, _ = compute_pairwise_log_containment(inner, outer, temperature)
    assert log_p.max() <= 0
    assert torch.autograd.grad((log_p + log1mexp(log_p)).sum(), inner)[0].isfinite().all()
