"""Serving MLflow's UI for a store."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from urllib.parse import urlsplit

import psutil

from core import DISTRIBUTION_NAME
from core.utils.errors import InputError, RunError
from study.storage.store import Store
from study.tracking.client import get_tracking_uri

HOST, DEFAULT_PORT = "127.0.0.1", 5000
START_TIMEOUT_SECONDS = 120


@contextmanager
def serve_ui(store: Store, port: int | None) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the base URL, and a function that blocks until the server exits."""
    uri = get_tracking_uri(store)
    if uri.startswith("http"):  # A tracking server serves its own UI.
        parts = urlsplit(uri.rstrip("/"))
        without_credentials = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        yield without_credentials.geturl(), lambda: None
        return
    port = _find_free_port(port)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    for app in entry_points(group="mlflow.app", name=DISTRIBUTION_NAME):
        command += ["--app-name", app.name]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": uri,
        "MLFLOW_ARTIFACTS_DESTINATION": str(store.path / "artifacts"),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Its job runners take 3 GB.
    }
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            [*command, "--workers", "1"], env=environment, stdout=log, stderr=log
        )
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RunError(f"MLflow's server did not start:\n{log.read()[-2000:]}")
                time.sleep(0.2)
            yield f"http://{HOST}:{port}", server.wait
        finally:
            _terminate_process_tree(server.pid)


def _find_free_port(requested_port: int | None) -> int:
    for port in (requested_port,) if requested_port else (DEFAULT_PORT, 0):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"--port {requested_port}: it is in use. Choose another, or omit it.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _terminate_process_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        for process in processes:
            process.terminate()
        psutil.wait_procs(processes, timeout=10)
