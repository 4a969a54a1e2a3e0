"""The connection to a store's MLflow database, or to the server in MLFLOW_TRACKING_URI."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from core.utils.errors import InputError, RunError, redact_passwords
from study.storage.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE_NAME = "mlflow.db"
MAX_REASON_LENGTH = 400


def get_tracking_uri(store: Store) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or store.get_sqlite_url(DATABASE_NAME)
    if uri.startswith("databricks"):
        raise InputError(
            "MLFLOW_TRACKING_URI: Databricks is not supported. Give an MLflow server's URL, or "
            "unset it to log to the store."
        )
    return uri


def is_remote(store: Store) -> bool:
    return get_tracking_uri(store).startswith("http")


def open_client(store: Store) -> "MlflowClient":
    """The store's own database is created or migrated first, under the store's lock."""
    from alembic.script import ScriptDirectory
    from mlflow import MlflowClient, db
    from mlflow.exceptions import MlflowException
    from mlflow.store import db_migrations

    uri = get_tracking_uri(store)
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return MlflowClient(uri)
    store.create_sqlite_database(DATABASE_NAME, lambda url: MlflowClient(url).search_experiments())
    with store.get_file_lock(DATABASE_NAME):
        try:
            return MlflowClient(uri)
        except MlflowException as error:
            if not (match := re.search(r"out-of-date .*found version (\w+)", str(error))):
                raise
        scripts = ScriptDirectory(str(Path(db_migrations.__file__).parent)).walk_revisions()
        if match[1] not in {script.revision for script in scripts}:
            raise RunError(f"A newer MLflow wrote {store.path / DATABASE_NAME}. Upgrade MLflow.")
        store.migrate_sqlite_database(
            DATABASE_NAME, lambda url: db.commands.main(["upgrade", url], standalone_mode=False)
        )
        return MlflowClient(uri)


def describe_failure(error: BaseException) -> str:
    """MLflow puts the reason after long URLs and paths, or on a later line."""
    text = " ".join(redact_passwords(error).split()) or type(error).__name__
    if "Invalid Host header" in text:
        return "the server refused this host name. Start it with --allowed-hosts HOST:PORT"
    status = re.search(r"(\d{3}) (?:Client|Server) Error|error code (\d{3})", text)
    if not status:
        return text[:MAX_REASON_LENGTH].rstrip(".")
    request = "artifact upload" if "mlflow-artifacts/" in text else "a tracking request"
    body = re.search(r"Response (?:text|body): *'?([^']+)", text)
    detail = f" ({body[1][:MAX_REASON_LENGTH]})" if body else ""
    return f"HTTP {status[1] or status[2]} on {request}{detail}"
