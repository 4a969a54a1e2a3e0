"""Preparing a study's experiment for `study.ui`."""

from contextlib import suppress

from core.utils.errors import RunError
from study.storage.locks import StudyLockedError
from study.storage.repository import StudyRepository
from study.tracking.annotation import MEAN_RANKING_TAG
from study.tracking.client import open_client
from study.tracking.runs import RunWriter
from study.tracking.views import get_landing_path, save_views
from study.workflows.tracker import write_runs


def prepare_experiment(repository: StudyRepository) -> str:
    """Annotate runs that lack the tags which the views read, and return the landing view's path."""
    client = open_client(repository.store)
    if not (experiment := client.get_experiment_by_name(repository.name)):
        raise RunError(f"MLflow does not have {repository.name} yet. Launch it again to log it.")
    experiment_id = experiment.experiment_id
    if not client.search_runs([experiment_id], f"tags.{MEAN_RANKING_TAG} LIKE '%'", max_results=1):
        with suppress(StudyLockedError), repository.store.acquire_lock(repository.name, 0):
            write_runs(RunWriter(repository), repository.list_trials(), is_study_running=False)
    save_views(client, experiment_id, repository)
    return get_landing_path(experiment_id)
