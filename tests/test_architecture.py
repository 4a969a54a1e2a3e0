"""Rules of docs/architecture.md that `lint-imports` cannot check."""

import re

import pytest

from core.config.registry import GEOMETRIES
from tests.support.processes import ROOT


def find_files_matching(pattern, *packages):
    paths = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    return {str(p.relative_to(ROOT)) for p in paths if re.search(pattern, p.read_text("utf-8"))}


@pytest.mark.parametrize("name", GEOMETRIES)
def test_the_study_package_names_no_geometry(name):
    assert not find_files_matching(rf"(?i){name}", "study")


def test_no_module_branches_on_the_name_of_a_geometry():
    assert not find_files_matching(r"\.model (==|!=|in|not in) ", "core", "study")


def test_the_only_private_apis_are_mlflows_migrations_and_rays_node():
    pattern = r"\b(ray|optuna|mlflow|torch)(\.\w+)*\._[a-z]|mlflow\.store|unittest"
    expected = {"study/tracking/client.py", "study/execution/private_instance.py"}
    assert find_files_matching(pattern, "core", "study") == expected
