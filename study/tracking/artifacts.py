"""A study's files in MLflow: the parent run's artifacts, and the winner in the Models tab."""

import shutil
from pathlib import Path
from urllib.parse import quote

from mlflow.entities import LoggedModelOutput, Metric

from study.storage.trial import Trial
from study.tracking.client import is_remote
from study.tracking.runs import STUDY_TAG, RunWriter, get_params, list_final_rows


def log_study_artifacts(writer: RunWriter, directory: Path) -> None:
    """Copy or upload the content of `directory`."""
    if is_remote(writer.repository.store):
        writer.client.log_artifacts(writer.parent_run_id, str(directory))
    else:
        _replace_entries(directory, _get_local_directory(writer, writer.parent_run_id))


def get_artifact_uri(writer: RunWriter, name: str) -> str:
    """Our MLflow plugin resolves a local one, in the tracking URI's store if that has moved."""
    store = writer.repository.store
    if is_remote(store):
        return f"runs:/{writer.parent_run_id}/{name}"
    path = (_get_local_directory(writer, writer.parent_run_id) / name).relative_to(
        store.path / "artifacts"
    )
    return f"mlflow-artifacts:/{quote(path.as_posix())}?store={quote(str(store.path))}"


def log_winner_model(writer: RunWriter, winner: Trial, model_directory: Path) -> None:
    """An earlier winner's model is marked as deleted. Its files stay, as it may be registered."""
    client, run_id, uid = (
        writer.client,
        writer.get_run_id(winner),
        writer.repository.attributes["uid"],
    )
    model = None
    for logged in client.search_logged_models(
        [writer.experiment_id], f"tags.`{STUDY_TAG}` = '{uid}'"
    ):
        if logged.source_run_id == run_id:
            model = logged
        else:
            client.delete_logged_model(logged.model_id)
    if model is None:
        tags = {STUDY_TAG: uid, "trial": str(winner.number)}
        model = client.create_logged_model(
            writer.experiment_id, "winner", run_id, tags, get_params(winner)
        )
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, winner.best_epoch or 0)])
    if is_remote(writer.repository.store):
        client.log_model_artifacts(model.model_id, str(model_directory))
    else:
        _replace_entries(model_directory, _get_local_directory(writer, f"models/{model.model_id}"))
    rows = [
        Metric(row.key, row.value, row.timestamp, row.step, model.model_id)
        for row in list_final_rows(winner)
    ]
    client.log_batch(run_id, rows)
    client.finalize_logged_model(model.model_id, "READY")


def _get_local_directory(writer: RunWriter, owner_path: str) -> Path:
    """Where the UI's server reads `mlflow-artifacts:/`."""
    repository = writer.repository
    return repository.store.path / "artifacts" / repository.name / owner_path / "artifacts"


def _replace_entries(source: Path, destination: Path) -> None:
    for path in source.iterdir():
        shutil.rmtree(destination / path.name, ignore_errors=True)
    shutil.copytree(source, destination, dirs_exist_ok=True)
