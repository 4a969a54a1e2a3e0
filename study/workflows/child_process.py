"""Launching a study in a child process.

A launch configures Ray before importing it, and handles signals. In a notebook's kernel or a user's
program, that would be too late, or would disturb the rest of the program.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from core.utils import cli
from core.utils.errors import RunError
from core.utils.temporary import create_locked_directory, redirect_temporary_files
from study.workflows.launch import LaunchRequest, launch_study


def launch_in_child_process(request: LaunchRequest) -> None:
    """Copy its output to `sys.stdout`, which a notebook shows, and raise its error here."""
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {"PYTHONPATH": os.pathsep.join(paths), "PYTHONIOENCODING": "utf-8"}
    with create_locked_directory(Path(tempfile.gettempdir())) as directory:
        request_path, error_path = Path(directory, "request"), Path(directory, "error")
        request_path.write_bytes(pickle.dumps(request))
        with subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", __name__, request_path, error_path],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    print(line, end="", flush=True)
            except BaseException:
                process.terminate()
                process.communicate()  # It releases the study's lock when it exits.
                raise
        if error_path.exists():
            raise pickle.loads(error_path.read_bytes())
    if process.returncode:
        raise RunError(f"The launch ended with status {process.returncode}. Repeat it to resume.")


def main() -> None:
    request_path, error_path = map(Path, sys.argv[1:])
    redirect_temporary_files()
    try:
        launch_study(pickle.loads(request_path.read_bytes()))
    except RunError as error:
        error_path.write_bytes(pickle.dumps(error))


if __name__ == "__main__":
    cli.run_command(main)
