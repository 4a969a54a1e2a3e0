"""Writing a study as MLflow runs. Every write is idempotent."""

import math
import platform
from dataclasses import astuple
from importlib import metadata
from typing import Any

from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from core import DISTRIBUTION_NAME
from core.config.parsing import format_exact_value, format_value
from core.evaluation.metric import Metrics
from core.evaluation.registry import to_best_name
from core.migrations import migrate_run_key
from core.utils.hashing import hash_values
from study.storage.repository import StudyRepository
from study.storage.trial import Trial
from study.tracking.annotation import INFEASIBLE_PREFIX, RunAnnotation
from study.tracking.client import is_remote, open_client

MLFLOW_STATUSES = {"interrupted": "KILLED", "pruned": "KILLED", "failed": "FAILED"}
LOGGED_PACKAGES = (DISTRIBUTION_NAME, "torch", "transformers", "ray", "optuna", "mlflow")
STUDY_TAG, KEY_TAG = "record.study", "record.key"
"""The tags that identify a run: its study's uid, and a key that is unique within that study."""
WATERMARK_TAG = "record.mark"
"""What has been written to the run: the state, the number of epochs and a hash of the rest."""
NAME_TAG, DESCRIPTION_TAG = "mlflow.runName", "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"
DESCRIPTION_HASH_TAG = "record.description"
"""A description with another hash is the user's."""
WRITTEN_NAME_TAG = "record.name"
"""A run with another name was renamed by the user."""
STUDY_KEY = "study"


def _get_version_tags() -> dict[str, str]:
    distributions = (d for name in LOGGED_PACKAGES for d in metadata.distributions(name=name))
    versions = {d.name: d.version for d in distributions} | {"python": platform.python_version()}
    return {f"version.{name}": version for name, version in versions.items()}


def _to_metric_rows(metrics: Metrics, timestamp: float, step: int) -> list[Metric]:
    """MLflow ignores a row whose key, value, timestamp and step it already has."""
    return [Metric(name, value, int(timestamp * 1000), step) for name, value in metrics.items()]


def _get_final_metrics(metrics: Metrics) -> Metrics:
    curves = "train/", "episode/"
    return {to_best_name(k): value for k, value in metrics.items() if not k.startswith(curves)}


def list_final_rows(trial: Trial) -> list[Metric]:
    """Return a finished trial's metrics at its selected epoch."""
    metrics = _get_final_metrics(trial.metrics)
    if not trial.is_feasible:
        metrics = {name.replace("best/", INFEASIBLE_PREFIX): v for name, v in metrics.items()}
    return _to_metric_rows(metrics, trial.outcome.ended, trial.best_epoch or 0)


def get_params(trial: Trial) -> dict[str, str]:
    """`beta` is the selected value, which is known once the trial has ended."""
    params: dict[str, Any] = trial.settings.to_applicable_json()
    params.pop("beta", None)
    if trial.state != "running" and trial.best_beta:
        params["beta"] = trial.best_beta
    return {name: format_exact_value(value) for name, value in params.items()}


class RunWriter:
    """It caches which runs MLflow has, so create a new one after any error."""

    def __init__(self, repository: StudyRepository) -> None:
        self.repository, self.client = repository, open_client(repository.store)
        self._version_tags = _get_version_tags()
        self.experiment_id = self._get_or_create_experiment()
        self._run_ids: dict[str, str] = {}
        self._watermarks: dict[str, str] = {}
        parents_by_run = self._index_existing_runs()
        self.parent_run_id = self._get_or_create_run(STUDY_KEY).info.run_id
        for run_id, parent_id in parents_by_run.items():
            if parent_id != self.parent_run_id:  # `mlflow gc` has purged the previous parent run.
                self.client.set_tag(run_id, PARENT_TAG, self.parent_run_id)

    def get_run_id(self, trial: Trial) -> str:
        return self._run_ids[f"trial {trial.number}"]

    def log_study(self, state: str, annotation: RunAnnotation) -> None:
        self._write_run(self._get_or_create_run(STUDY_KEY), state, "", annotation)

    def log_trial(self, trial: Trial, is_study_running: bool, annotation: RunAnnotation) -> None:
        state, key = trial.get_display_status(is_study_running), f"trial {trial.number}"
        digest, logged = hash_values(astuple(annotation)), self._watermarks.get(key, "").split()
        if logged[::2] == [state, digest] and (
            trial.state != "running" or logged[1] == str(len(trial.epochs))
        ):
            return
        start_time, outcome = trial.optuna_trial.datetime_start, trial.outcome
        run = self._get_or_create_run(key, start_time.timestamp() if start_time else 0)
        new_epochs = list(enumerate(trial.epochs, 1))[int(logged[1]) if logged else 0 :]
        rows = [row for step, e in new_epochs for row in _to_metric_rows(e.metrics, e.ended, step)]
        tags: dict[str, Any] = {
            "trial": str(trial.number),
            "phase": trial.phase,
            PARENT_TAG: self.parent_run_id,
            "data.fingerprint": self.repository.get_fingerprint(trial),
            **trial.settings.component_fingerprints,
            "inherited_from": trial.source_study,
        }
        if trial.state != "running":
            rows += list_final_rows(trial)
            tags |= {
                "best_epoch": outcome.epoch,
                "best_beta": trial.best_beta,
                "beta_candidates": trial.best_beta and list(trial.settings.beta),
                "reason": outcome.reason,
                "feasible": format_value(trial.is_feasible),
            }
        if not trial.is_feasible:  # A logged metric cannot be deleted, but NaN also sorts last.
            stale = {name: math.nan for name in run.data.metrics if name.startswith("best/")}
            rows += _to_metric_rows(stale, outcome.ended + 1, outcome.epoch or 0)
        # Params are immutable, and a path in one may have changed since it was logged.
        params = [
            Param(*item) for item in get_params(trial).items() if item[0] not in run.data.params
        ]
        run_tags = [RunTag(name, str(value)) for name, value in tags.items() if value]
        self.client.log_batch(run.info.run_id, rows, params, run_tags)
        watermark = f"{state} {len(trial.epochs)} {digest}"
        self._write_run(run, state, watermark, annotation, outcome.ended)

    def log_baseline(self, name: str, annotation: RunAnnotation) -> None:
        """It is logged again when a winner with other settings changes it."""
        attributes, metrics = self.repository.attributes, self.repository.baselines[name]
        key, watermark = f"baseline: {name}", hash_values(metrics, astuple(annotation))
        if self._watermarks.get(key) != watermark:
            run = self._get_or_create_run(key)
            timestamp = attributes.get("baselines_time") or attributes["created"]
            rows = _to_metric_rows(_get_final_metrics(metrics) | metrics, timestamp, 0)
            tags = [RunTag(KEY_TAG, key), RunTag("baseline", name)]
            self.client.log_batch(run.info.run_id, rows, tags=tags)
            self._write_run(run, "baseline", watermark, annotation)

    def _get_or_create_experiment(self) -> str:
        name = self.repository.name
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # The UI's server resolves this location, so it stays valid if the store is moved.
            location = None if is_remote(self.repository.store) else f"mlflow-artifacts:/{name}"
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self.client.create_experiment(name, location, tags)
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _index_existing_runs(self) -> dict[str, str]:
        """Return the parent of each run that has one."""
        parents_by_run = {}
        query, token = f"tags.`{STUDY_TAG}` = '{self.repository.attributes['uid']}'", None
        while True:
            page = self.client.search_runs(
                [self.experiment_id], query, ViewType.ALL, page_token=token
            )
            for run in page:
                if run.info.lifecycle_stage != "active":
                    self.client.restore_run(run.info.run_id)
                key = migrate_run_key(run.data.tags[KEY_TAG])
                self._run_ids[key] = run.info.run_id
                self._watermarks[key] = run.data.tags.get(WATERMARK_TAG, "")
                if parent_id := run.data.tags.get(PARENT_TAG):
                    parents_by_run[run.info.run_id] = parent_id
            if not (token := page.token):
                return parents_by_run

    def _get_or_create_run(self, key: str, start_time: float | None = None) -> Run:
        """`start_time` defaults to the study's."""
        if key in self._run_ids:
            return self.client.get_run(self._run_ids[key])
        attributes = self.repository.attributes
        tags = self._version_tags | {KEY_TAG: key, STUDY_TAG: attributes["uid"]}
        milliseconds = int((start_time or attributes["created"]) * 1000)
        run = self.client.create_run(self.experiment_id, milliseconds, tags, key[:200])
        self._run_ids[key] = run.info.run_id
        return run

    def _write_run(
        self, run: Run, state: str, watermark: str, annotation: RunAnnotation, end_time: float = 0
    ) -> None:
        run_id, logged = run.info.run_id, run.data.tags
        tags = annotation.tags | {"state": state}
        if logged.get(WRITTEN_NAME_TAG) in (None, run.info.run_name):
            tags |= dict.fromkeys([NAME_TAG, WRITTEN_NAME_TAG], annotation.name)
        if logged.get(DESCRIPTION_HASH_TAG) != hash_values(annotation.description):
            # Read it again, because the user may have edited it while metrics were logged.
            tags |= _update_description(
                self.client.get_run(run_id).data.tags, annotation.description
            )
        self.client.log_batch(run_id, tags=[RunTag(*item) for item in tags.items()])
        if state == "running":
            self.client.update_run(run_id, "RUNNING")
        else:
            status = MLFLOW_STATUSES.get(state, "FINISHED")
            self.client.set_terminated(run_id, status, int(end_time * 1000) or None)
        self.client.set_tag(run_id, WATERMARK_TAG, watermark)  # Last, so that it never runs ahead.
        self._watermarks[migrate_run_key(logged[KEY_TAG])] = watermark


def _update_description(tags: dict[str, str], description: str) -> dict[str, str]:
    """Return the tags that set `description`, or none if the user has written the current one."""
    current = tags.get(DESCRIPTION_TAG, "")
    updates = {DESCRIPTION_TAG: description, DESCRIPTION_HASH_TAG: hash_values(description)}
    if DESCRIPTION_HASH_TAG in tags:
        return updates if hash_values(current) == tags[DESCRIPTION_HASH_TAG] else {}
    if current and tags[KEY_TAG] == STUDY_KEY:  # It may be outdated findings, or the user's.
        return updates | {"previous_description": current}
    return {} if current else updates
