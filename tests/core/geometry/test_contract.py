import pytest

from core.config.parsing import parse_settings
from core.config.registry import GEOMETRIES
from core.testing.geometry_contract import list_checks
from tests.support.toy_data import BALLS

RUNS = [parse_settings([f"model={name}", "box_dim=2"])[0] for name in (*GEOMETRIES, BALLS)]


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        pytest.param(settings, check, id=f"{settings.model}-{check.__name__}")
        for settings in RUNS
        for check in list_checks(settings)
    ],
)
def test_geometry_satisfies_the_contract(settings, check):
    check(settings)
