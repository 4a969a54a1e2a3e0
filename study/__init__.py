"""Hyperparameter studies of `core`'s trainer, on Ray Tune, Optuna and MLflow."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from study.api import StudyResult, load_study, run_study

__all__ = ["StudyResult", "load_study", "run_study"]

# Ray and MLflow read these when they are imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# A launch redirects TMPDIR, but `--address auto` must look for a cluster in the original one.
os.environ.setdefault("RAY_TMPDIR", os.environ.get("TMPDIR") or "/tmp")
# An unavailable tracking server must not block the study. The tracker retries later.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from study import api

    return getattr(api, name)
