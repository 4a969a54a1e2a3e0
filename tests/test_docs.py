"""The docs are accurate: their commands run from a wheel, and their links resolve."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, run_command, run_module

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_settings_page_is_current():
    script = ROOT / "docs" / "make_settings.py"
    expected = run_command(sys.executable, script, env={"PYTHONUTF8": 1}).stdout
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_exist(page):
    text = page.read_text(encoding="utf-8")
    links = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    sources = [ROOT / path for path in re.findall(r"`((?:core|study|tests)/[\w/.]+)`", text)]
    assert [path for path in links + sources if not path.exists()] == []


@pytest.fixture(scope="module")
def wheel_site(tmp_path_factory):
    source, site = (tmp_path_factory.mktemp(name) for name in ("source", "site"))
    ignored = shutil.ignore_patterns(".*", "mlruns", "build", "tests")
    shutil.copytree(ROOT, source, ignore=ignored, dirs_exist_ok=True)
    run_module("pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source)
    return site


@pytest.fixture
def user_environment(wheel_site, tmp_path):
    """The options of `run_command` for a directory with the examples, and an empty cache."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = {
        "PYTHONPATH": wheel_site,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PROTOBOX_CACHE": tmp_path / "cache",
    }
    return {"env": env, "cwd": tmp_path}


def read_code_blocks(page_name):
    """Return the page's only shell block and its only Python block."""
    page = (ROOT / "docs" / page_name).read_text(encoding="utf-8")
    (commands,), (program,) = (
        re.findall(rf"```{language}\n(.*?)```", page, re.S) for language in ("sh", "python")
    )
    return commands, program


@pytest.mark.slow
def test_the_geometries_page_runs_from_a_wheel(user_environment, tmp_path):
    commands, program = read_code_blocks("geometries.md")
    output = run_command("sh", "-ec", commands, **user_environment).stdout
    assert "- model: " in output and re.search(r"sense +apple", output)
    assert "Regions under" in (tmp_path / "mlruns/reports/balls.html").read_text(encoding="utf-8")
    run_module(
        "core.predict", "balls_model", "--text=An egg.", "--word=egg", status=2, **user_environment
    )
    (tmp_path / "small.py").write_text(program)
    run_module(
        "core.check_geometry",
        "small.py:SmallBoxes",
        "--set",
        "volume_weight=0.1",
        **user_environment,
    )


@pytest.mark.slow
def test_the_own_data_page_runs_from_a_wheel_with_no_corpus(user_environment, tmp_path):
    commands, program = read_code_blocks("own-data.md")
    output = run_command("sh", "-ec", commands, **user_environment).stdout
    assert re.search(r"sense +pepper \(vegetable\)", output)
    hypernyms = re.findall(r"hypernyms +(.*)", output)[1].split(", ")[:3]
    assert any(re.fullmatch(r"vegetable 0\.\d\d", hypernym) for hypernym in hypernyms)
    assert "dish (vessel)" in run_command(sys.executable, "-c", program, **user_environment).stdout
    assert not (tmp_path / "cache" / "nltk_data").exists()
    dry_run = "python -m study.launch --space small_dims --dry-run"
    assert "72 trials" in run_command("sh", "-ec", dry_run, **user_environment).stdout


@pytest.mark.slow
def test_the_ontologies_page_runs_from_an_obo_file_to_attached_terms(user_environment, tmp_path):
    commands, program = read_code_blocks("ontologies.md")
    output = run_command("sh", "-ec", commands, **user_environment).stdout
    parents = re.findall(r"hypernyms +INST:\d+ \(([\w ]+)\) [01]\.\d\d", output)
    assert len(parents) == 6 and parents[:3] == ["brass instrument", "drum", "guitar"]
    assert "Scored 6 items" in output
    assert "drum" in run_command(sys.executable, "-c", program, **user_environment).stdout
    report = (tmp_path / "mlruns/reports/instruments.html").read_text(encoding="utf-8")
    assert "The sense graph under musical instrument" in report


@pytest.mark.slow
def test_the_episodes_page_measures_a_users_strategy_and_loss(user_environment):
    commands, program = read_code_blocks("episodes.md")
    output = run_command("sh", "-ec", commands, **user_environment).stdout
    assert "Study own_strategy: 24 complete" in output and "FAILED" not in output
    assert re.search(r"- strategy: .*nearest\.py:NearestNegatives.*- extra_loss: ", output, re.S)
    assert program in (ROOT / "examples/own_strategy/nearest.py").read_text(encoding="utf-8")
