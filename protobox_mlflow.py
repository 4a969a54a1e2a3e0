"""An MLflow plugin that resolves a store's `mlflow-artifacts:/` locations with no server.

MLflow imports it in every process, so it is outside `study`, whose import configures MLflow.
"""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit


def create_artifact_repository(artifact_uri: str, **options: Any) -> Any:
    """The store is that of the tracking URI, or else the one in the URI's `store` parameter."""
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
    from mlflow.store.artifact.mlflow_artifacts_repo import MlflowArtifactsRepository

    tracking_uri, parts = (
        options.get("tracking_uri") or mlflow.get_tracking_uri(),
        urlsplit(artifact_uri),
    )
    stores = list(map(Path, parse_qs(parts.query).get("store", [])))
    if tracking_uri.startswith("sqlite:///"):
        from sqlalchemy import make_url

        stores.insert(0, Path(make_url(tracking_uri).database or "").parent)
    relative_path = Path(unquote(parts.path).lstrip("/"))
    paths = [
        s.absolute() / "artifacts" / relative_path for s in stores if (s / "store.json").is_file()
    ]
    if not paths and parts.query and not tracking_uri.startswith("http"):
        raise mlflow.MlflowException(
            f"The store of {artifact_uri} has moved. Set the tracking URI to its mlflow.db."
        )
    if not paths or parts.netloc or ".." in relative_path.parts:
        return MlflowArtifactsRepository(artifact_uri, **options)
    return LocalArtifactRepository(next(filter(Path.exists, paths), paths[0]).as_uri(), **options)
