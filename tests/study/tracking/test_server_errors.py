"""A real MLflow server that refuses requests."""

import socket
import sys

import pytest

from study.tracking.artifacts import log_study_artifacts
from study.workflows.tracker import Tracker
from tests.support.processes import BackgroundProcess
from tests.support.simulation import simulate_study

SERVE_WITHOUT_UPLOADS = """
import sys
from flask import request
from mlflow.server import app
app.before_request(lambda: ("Uploads are forbidden", 403) if request.method == "PUT" else None)
app.run("127.0.0.1", int(sys.argv[1]))
"""


@pytest.mark.slow
def test_a_refusal_is_reported_with_its_reason(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {
        "_MLFLOW_SERVER_FILE_STORE": f"sqlite:///{tmp_path}/server.db",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": tmp_path / "uploads",
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "MLFLOW_SERVER_ALLOWED_HOSTS": f"localhost:{port}",
    }
    repository = simulate_study(tmp_path, {"box_dim": [2]}, lambda params: (0.5, 0))
    (artifacts := tmp_path / "files").mkdir()
    (artifacts / "summary.txt").write_text("text")
    errors = []
    with BackgroundProcess(sys.executable, "-c", SERVE_WITHOUT_UPLOADS, port, env=env) as server:
        server.wait_until(lambda: "Running on" in server.output)
        for host in ("127.0.0.1", "localhost"):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{host}:{port}")
            tracker = Tracker(repository)
            assert tracker.finish_tracking("complete") == (host == "localhost"), tracker.last_error
            tracker.try_write(lambda writer: log_study_artifacts(writer, artifacts))
            errors.append(tracker.last_error)
    assert "--allowed-hosts" in errors[0]
    assert errors[1] == "HTTP 403 on artifact upload (Uploads are forbidden)"
