import pytest

from core.geometry.boxes.gumbel import compute_log_containment, compute_log_hard_volume
from core.geometry.boxes.pairwise import compute_pairwise_log_containment
from tests.support.boxes import create_box

DOG, ANIMAL = create_box((0, 1), (0, 1)), create_box((-1, 2), (-1, 3))
TREE = create_box((5, 6), (0, 1))


@pytest.mark.parametrize("kernel", [compute_log_containment, compute_pairwise_log_containment])
@pytest.mark.parametrize(
    ("temperature", "expected"),
    [
        (0.1, [-1.5395e-5, -2.661700, -43.50476, -0.3407951]),
        (0.01, [0, -2.501384, -405.7621, -0.02824826]),
    ],
)
def test_values_from_40_digit_arithmetic(kernel, temperature, expected):
    pairs = (DOG, ANIMAL), (ANIMAL, DOG), (DOG, TREE), (DOG, DOG)
    actual = [kernel(x, y, temperature)[0].item() for x, y in pairs]
    assert actual == pytest.approx(expected, rel=1e-5, abs=2e-6)


def test_volumes_do_not_underflow():
    log_volume = compute_log_hard_volume(create_box(*[(0, 0.1)] * 128))
    assert log_volume.item() == pytest.approx(-294.73, abs=0.01)
