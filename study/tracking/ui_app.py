"""MLflow's server with adjustments for reading a study. It is an `mlflow.app` entry point."""

import json
from importlib import resources
from typing import Any

from flask import Response, request
from mlflow.server import app as flask_app
from mlflow.server.fastapi_app import create_fastapi_app

from study.tracking.views import LANDING_VIEW, VIEW_TAG_PREFIX


def create_app() -> Any:
    flask_app.after_request(_adjust_response)
    return create_fastapi_app(flask_app)


def _adjust_response(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.data = response.data.replace(b"</head>", _build_script().encode() + b"</head>")
    elif request.path == "/graphql" and response.is_json:
        response.data = json.dumps(json.loads(response.data, object_hook=_sort_metrics))
    return response


def _build_script() -> str:
    source = (resources.files("study.tracking") / "templates" / "ui.js").read_text("utf-8")
    call = f"adjustUi({json.dumps(VIEW_TAG_PREFIX)}, {json.dumps(LANDING_VIEW)});"
    return f"<script>{{\n{source}{call}\n}}</script>"


def _sort_metrics(value: dict[str, Any]) -> dict[str, Any]:
    """A run's page lists metrics in the order of logging, which puts the last epoch's first."""
    if isinstance(metrics := value.get("metrics"), list) and all("key" in m for m in metrics):
        metrics.sort(
            key=lambda metric: (metric["key"].startswith(("dev/", "train/")), metric["key"])
        )
    return value
