import subprocess
import sys

import pytest

from core.utils import cli
from tests.support.processes import run_command

PROGRAM = """
import contextlib, signal, time
from core.utils import cli

class InterruptOnDelete:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def interrupt_in_finalizer():
    InterruptOnDelete()
    print("continued", flush=True)

def swallow_interrupt():
    cli.SHUTDOWN_TIMEOUT_SECONDS = 0.1
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGTERM)
    time.sleep(60)
    print("continued", flush=True)

cli.run_command(%s)
"""


@pytest.mark.parametrize("main", ["interrupt_in_finalizer", "swallow_interrupt"])
def test_an_interrupt_always_ends_the_command(main):
    result = run_command(sys.executable, "-c", PROGRAM % main, status=130)
    assert result.stderr.startswith("Interrupted.") and not result.stdout


def test_a_suggested_command_hides_the_home_directory_and_survives_the_shell(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / "my runs" / "$x"
    arguments = cli.format_command("study.ui", path).partition(" -m study.ui ")[2]
    assert str(tmp_path) not in arguments
    assert subprocess.getoutput(f"printf %s {arguments}") == str(path)
