"""MLflow's server with two adjustments for reading a study. It is an `mlflow.app` entry point."""

import json
from typing import Any

from flask import Response, request
from mlflow.server import app as flask_app
from mlflow.server.fastapi_app import create_fastapi_app

PREFERENCES_SCRIPT = b"""<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""
"""Otherwise a new browser gets the GenAI menu, and a chat panel over a quarter of the table."""


def create_app() -> Any:
    flask_app.after_request(_adjust_response)
    return create_fastapi_app(flask_app)


def _adjust_response(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.data = response.data.replace(b"</head>", PREFERENCES_SCRIPT + b"</head>")
    elif request.path == "/graphql" and response.is_json:
        response.data = json.dumps(json.loads(response.data, object_hook=_sort_metrics))
    return response


def _sort_metrics(value: dict[str, Any]) -> dict[str, Any]:
    """A run's page lists metrics in the order of logging, which puts the last epoch's first."""
    if isinstance(metrics := value.get("metrics"), list) and all("key" in m for m in metrics):
        metrics.sort(
            key=lambda metric: (metric["key"].startswith(("dev/", "train/")), metric["key"])
        )
    return value
