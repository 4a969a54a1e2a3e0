"""The references use the paper's formulas in the Poincaré ball, with 60 digits."""

import mpmath as mp
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from core.config.settings import Settings
from core.geometry.cones import ConeGeometry

K, TEMPERATURE = 0.1, 0.5
GEOMETRY = ConeGeometry(Settings(model="cones", cone_aperture=K, cone_temperature=TEMPERATURE))
VECTORS = st.lists(st.integers(-600, 600).map(lambda n: n / 128), min_size=3, max_size=3).filter(
    any
)


def to_point(embedding):
    vector = mp.matrix(embedding)
    return vector / mp.norm(vector) * mp.tanh((mp.asinh(2 * K) + mp.norm(vector)) / 2)


def compute_angles(point, apex):
    """Return Ξ, the angle of `point` from the cone's axis, and the half-aperture ψ."""
    a, b, dot = mp.norm(apex), mp.norm(point), mp.fdot(apex, point)
    cosine = (dot * (1 + a**2) - a**2 * (1 + b**2)) / (
        a * mp.norm(apex - point) * mp.sqrt(1 + a**2 * b**2 - 2 * dot)
    )
    return mp.acos(max(min(cosine, 1), -1)), mp.asin(K * (1 - a**2) / a)


@mp.workdps(60)
def compute_reference(x, y):
    if x == y:
        return -float(mp.log(2))
    point, apex = to_point(x), to_point(y)
    angle, aperture = compute_angles(point, apex)
    scale = (1 - mp.norm(point) ** 2) * (1 - mp.norm(apex) ** 2)
    distance = mp.acosh(1 + 2 * mp.norm(point - apex) ** 2 / scale)
    margin = mp.asinh(mp.sinh(distance) * mp.sin(aperture - angle))
    margin = -distance if angle - aperture > mp.pi / 2 else margin
    return float(-mp.log(1 + mp.exp(-margin / TEMPERATURE)))


@given(x=VECTORS, y=VECTORS)
@example(x=[2.0, 0.0, 0.0], y=[1.0, 0.0, 0.0])
@example(x=[-2.0, 0.0, 0.0], y=[1.0, 0.0, 0.0])
@example(x=[11.5, 2**-14, 0.0], y=[11.0, 0.0, 0.0])
@example(x=[1.0, 0.5, 0.0], y=[1.0, 0.5, 0.0])
def test_containment_equals_the_reference(x, y):
    expected = [compute_reference(x, y), compute_reference(y, x)]
    for compute in (GEOMETRY.compute_log_containment, GEOMETRY.compute_pairwise_log_containment):
        actual = [log_p.item() for log_p in compute(torch.tensor([x]), torch.tensor([y]))]
        assert actual == pytest.approx(expected, rel=1e-3, abs=2e-3)


@pytest.mark.parametrize("length", [0.1, 2, 8])
def test_a_point_on_the_axis_before_the_apex_is_outside_by_its_distance(length):
    apex = torch.tensor([length + 3.0, 0.0])
    log_p, _ = GEOMETRY.compute_log_containment(torch.tensor([length, 0.0]), apex)
    assert log_p.exp().item() == pytest.approx(float(mp.sigmoid(-3 / TEMPERATURE)), rel=1e-3)


@pytest.mark.parametrize("length", [0, 1e-20, 1e-3, 12, 1e3, 1e18])
def test_values_and_gradients_are_finite_from_the_origin_to_the_boundary(length):
    directions = torch.tensor([[1.0, 0], [1, 1e-7], [0, 1], [-1, 0]])
    x = torch.cat([length * directions, directions]).requires_grad_()
    log_p = torch.stack(GEOMETRY.compute_pairwise_log_containment(x, x))
    assert log_p.isfinite().all() and torch.autograd.grad(log_p.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("embedding", [[0.03, 0.04], [-0.3, 0.2], [0.0, -1.0]])
def test_the_outline_is_the_cones_boundary_and_the_bounds_are_its_extent(embedding):
    outline = torch.tensor(GEOMETRY.compute_outline(torch.tensor(embedding))).T
    sides = [point for point in outline[8:-8] if point.norm() < 0.999]
    assert len(sides) > 40
    for point in sides:
        angle, aperture = compute_angles(mp.matrix(point.tolist()), to_point(embedding))
        assert float(angle) == pytest.approx(float(aperture), abs=2e-3)
    bounds = GEOMETRY.compute_bounds(torch.tensor(embedding))
    torch.testing.assert_close(bounds, (outline.amin(0), outline.amax(0)))
