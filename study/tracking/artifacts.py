"""A study's files in MLflow: the parent run's artifacts, and the winner in the Models tab."""

import shutil
from pathlib import Path
from urllib.parse import quote

from mlflow.entities import LoggedModelOutput, Metric

from study.storage.trial import Trial
from study.tracking.client import is_remote
from study.tracking.runs import DESCRIPTION_TAG, STUDY_TAG, RunWriter, get_params, list_final_rows

FULL_MODEL_DESCRIPTION = (
    "This model includes the held-out examples, so it has no dev or test metrics. Those of its "
    "source run are of the tested model, which `study.export --as-tested` writes."
)
TESTED_MODEL_DESCRIPTION = "This is the model that its source run tested."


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


def get_artifact_page(writer: RunWriter, name: str) -> str:
    """Return the URL of a parent run's artifact, relative to the UI's."""
    run_page = f"#/experiments/{writer.experiment_id}/runs/{writer.parent_run_id}"
    return f"{run_page}/artifacts/{quote(name)}"


def log_winner_model(
    writer: RunWriter, winner: Trial, model_directory: Path, is_full_model: bool
) -> str:
    """Return the URL of its page, relative to the UI's.

    Any other model of the study is marked as deleted. Its files stay, as it may be registered.
    """
    client, run_id, uid = (
        writer.client,
        writer.get_run_id(winner),
        writer.repository.attributes["uid"],
    )
    model, rows = None, _list_model_rows(winner, is_full_model)
    for logged in client.search_logged_models(
        [writer.experiment_id], f"tags.`{STUDY_TAG}` = '{uid}'"
    ):
        # A metric cannot be removed from a model, so one with another model's is replaced.
        logged_keys = {metric.key for metric in logged.metrics or ()}
        if logged.source_run_id == run_id and logged_keys <= {row.key for row in rows}:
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
    client.log_batch(
        run_id, [Metric(r.key, r.value, r.timestamp, r.step, model.model_id) for r in rows]
    )
    description = FULL_MODEL_DESCRIPTION if is_full_model else TESTED_MODEL_DESCRIPTION
    if model.tags.get(DESCRIPTION_TAG) in (None, FULL_MODEL_DESCRIPTION, TESTED_MODEL_DESCRIPTION):
        client.set_logged_model_tags(model.model_id, {DESCRIPTION_TAG: description})
    client.finalize_logged_model(model.model_id, "READY")
    return f"#/experiments/{writer.experiment_id}/models/{model.model_id}"


def _list_model_rows(winner: Trial, is_full_model: bool) -> list[Metric]:
    """Return the metrics that were measured on this model. Dev is scored before a refit."""
    rows = list_final_rows(winner)
    if is_full_model:
        return [row for row in rows if row.key.startswith("model/")]
    return [row for row in rows if not (winner.settings.refit and row.key.startswith("best/"))]


def _get_local_directory(writer: RunWriter, owner_path: str) -> Path:
    """Where the UI's server reads `mlflow-artifacts:/`."""
    repository = writer.repository
    return repository.store.path / "artifacts" / repository.name / owner_path / "artifacts"


def _replace_entries(source: Path, destination: Path) -> None:
    for path in source.iterdir():
        shutil.rmtree(destination / path.name, ignore_errors=True)
    shutil.copytree(source, destination, dirs_exist_ok=True)
