"""A user's packages in the working directory may have the names of ours."""

import sys

import pytest

from tests.support.processes import run_command, run_module

USER_CODE = "raise AssertionError('The package of the user was imported.')"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)


@pytest.mark.parametrize("name", ["core/__init__.py", "core.py", "search_spaces/__init__.py"])
def test_a_command_imports_its_own_packages(tmp_path, name):
    write_files(tmp_path, {name: USER_CODE})
    result = run_module("study.launch", "--space", "smal_dims", status=2, cwd=tmp_path)
    assert "Did you mean small_dims" in result.stderr and "Warning" not in result.stderr


@pytest.mark.parametrize(
    ("program", "status", "category"),
    [("import study, core.utils", 0, "UserWarning"), ("import core, study", 1, "ImportError")],
)
def test_importing_study_names_the_clash(tmp_path, program, status, category):
    write_files(tmp_path, {"core/__init__.py": ""})
    message = run_command(sys.executable, "-c", program, status=status, cwd=tmp_path).stderr
    assert f"{category}: {tmp_path}/core/__init__.py has the same name" in message
