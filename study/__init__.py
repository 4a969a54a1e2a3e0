"""Hyperparameter studies of `core`'s trainer, on Ray Tune, Optuna and MLflow."""

import os
import sys
import warnings
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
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


def _import_own_package(name: str) -> None:
    """Import the package beside this one, if another called `name` precedes it in `sys.path`."""
    own = PathFinder.find_spec(name, [str(Path(__file__).parents[1])])
    if not (own and own.origin and own.loader):
        return  # Ray gives a cluster's workers each package in a directory of its own.
    found = sys.modules[name].__spec__ if name in sys.modules else find_spec(name)
    if found and found.origin and Path(found.origin).resolve() == Path(own.origin).resolve():
        return
    location = found and (found.origin or next(iter(found.submodule_search_locations or ()), None))
    clash = f"{location or 'A module'} has the same name as the package `{name}` that `study` needs"
    if name in sys.modules:
        raise ImportError(f"{clash}, and is already imported. Rename it, or use the commands.")
    if found and sys.argv[:1] != ["-m"]:  # Unlike a command, a program may need its own package.
        warnings.warn(f"{clash}, so this program cannot import it.", stacklevel=3)
    sys.modules[name] = module_from_spec(own)
    own.loader.exec_module(sys.modules[name])


_import_own_package("core")
_import_own_package("search_spaces")


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from study import api

    return getattr(api, name)
