"""Running the product's commands as users do."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]


def build_environment(extra=None):
    paths = os.pathsep.join(map(str, [Path(__file__).with_name("hooks"), ROOT]))
    return os.environ | {"PYTHONPATH": paths} | {k: str(v) for k, v in (extra or {}).items()}


def build_command(module, *arguments):
    return sys.executable, "-m", module, *map(str, arguments)


def build_launch_command(space, store, *options):
    return build_command("study.launch", "--space", space, "--store", store, *options)


def write_clashing_modules(directory):
    """Return the environment of a launcher that ignores them, so only its workers are tested."""
    for name in ("core", "study"):
        (directory / f"{name}.py").write_text("raise AssertionError('the module of a user')")
    return {"PYTHONSAFEPATH": 1}


def run_command(*command, status=0, env=None, cwd=None):
    result = subprocess.run(
        list(map(str, command)),
        env=build_environment(env),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_module(module, *arguments, **options):
    return run_command(*build_command(module, *arguments), **options)


def get_status(name, store, **options):
    return json.loads(
        run_module("study.status", name, "--json", "--store", store, **options).stdout
    )


class BackgroundProcess:
    """Its output goes to a file, so that it never blocks on a pipe."""

    def __init__(self, *command, env=None, cwd=None):
        self.log = tempfile.NamedTemporaryFile("r", encoding="utf-8")  # noqa: SIM115
        with Path(self.log.name).open("a") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                env=build_environment(env),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return Path(self.log.name).read_text(encoding="utf-8", errors="replace")

    @property
    def is_running(self):
        return self.popen.poll() is None

    def get_process_tree(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.is_running:
                process = psutil.Process(self.popen.pid)
                return [process, *process.children(recursive=True)]
        return []

    def wait_until(self, condition, timeout_seconds=180):
        deadline = time.monotonic() + timeout_seconds
        while not (result := condition()):
            assert self.is_running and time.monotonic() < deadline, self.output
            time.sleep(0.05)
        return result

    def wait_for_exit(self, status=0, timeout_seconds=400):
        try:
            assert self.popen.wait(timeout_seconds) == status, self.output
        except subprocess.TimeoutExpired:
            raise AssertionError(self.output) from None
        finally:
            self.kill_tree()
        return self.output

    def kill_tree(self):
        kill_processes(self.get_process_tree())
        self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_tree()


def kill_processes(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def filter_by_command_line(processes, text):
    matches = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            matches += [process] if text in " ".join(process.cmdline()) else []
    return matches


def filter_trial_workers(processes):
    """Ray titles one `ray::ResourceTrainable.train` during a step, and by our class otherwise."""
    return filter_by_command_line(processes, "Trainable")
