"""Updating MLflow from a background thread, so that an outage never blocks training."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from core.utils.console import stderr
from study.analysis.progress import get_progress
from study.analysis.run_annotations import (
    annotate_baseline,
    annotate_configurations,
    annotate_study,
    annotate_trial,
)
from study.analysis.search_outcome import SearchOutcome
from study.search.ranking import find_winner
from study.storage.repository import StudyRepository
from study.storage.trial import Trial
from study.tracking.client import describe_failure

if TYPE_CHECKING:
    from study.tracking.runs import RunWriter

SYNC_INTERVAL_SECONDS = 5


def write_runs(
    writer: "RunWriter",
    trials: list[Trial],
    is_study_running: bool,
    previous: Sequence[Trial] = (),
) -> None:
    """`previous` is what `writer` last wrote. A configuration unchanged since is skipped."""
    winner, previous_winner = find_winner(trials), find_winner(previous)
    is_provisional = is_study_running or get_progress(writer.repository, trials).is_provisional
    # An annotation also depends on the winner, and on the other trials of its configuration.
    previous_ids = {id(trial) for trial in previous}
    changed_keys = {trial.configuration_key for trial in trials if id(trial) not in previous_ids}
    changed_keys |= {r.trial.configuration_key for r in (winner, previous_winner) if r}
    tags_by_key = annotate_configurations(trials)
    outcome = SearchOutcome(trials, winner) if winner else None
    for name, metrics in writer.repository.baselines.items():
        writer.log_baseline(name, annotate_baseline(name, metrics))
    for trial in (trial for trial in trials if trial.configuration_key in changed_keys):
        tags = tags_by_key[trial.configuration_key]
        annotation = annotate_trial(trial, tags, outcome, is_study_running, is_provisional)
        writer.log_trial(trial, is_study_running, annotation)


class Tracker:
    def __init__(self, repository: StudyRepository) -> None:
        self.repository = repository
        self.last_error: str | None = None
        """Why the latest write failed, or None if it succeeded."""
        self._trials = {trial.number: trial for trial in repository.list_trials()}
        self._writer: RunWriter | None = None
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._sync_periodically, daemon=True)
        self._thread.start()

    def update_trial(self, trial: Trial) -> None:
        self._trials[trial.number] = trial

    def try_write(self, write: Callable[["RunWriter"], None]) -> bool:
        """Return whether it succeeded. After a failure, the next call rereads MLflow's state."""
        try:
            self.repository.store.check_locks()  # Another launcher may be writing these runs.
            if self._writer is None:
                from study.tracking.runs import RunWriter
                from study.tracking.views import save_views

                self._writer = RunWriter(self.repository)
                save_views(self._writer.client, self._writer.experiment_id, self.repository)
                self._log_study(self._writer, "running")
            write(self._writer)
        except Exception as error:  # No server, database or disk error may stop the study.
            self.last_error, self._writer = describe_failure(error), None
            return False
        self.last_error = None
        return True

    def finish_tracking(self, state: str) -> bool:
        """Synchronise once more, which also restores deleted runs. Return whether it succeeded."""
        self._stop_event.set()
        self._thread.join()
        self._writer = None

        def write_final_state(writer: "RunWriter") -> None:
            write_runs(writer, self.repository.list_trials(), is_study_running=False)
            self._log_study(writer, state)

        return self.try_write(write_final_state)

    def _sync_periodically(self) -> None:
        failure_count, previous = 0, list[Trial]()
        while not self._stop_event.is_set():
            trials = [*self._trials.values()]
            write = partial(self._write_running_study, trials=trials, previous=previous)
            failure_count, previous = (
                (0, trials) if self.try_write(write) else (failure_count + 1, [])
            )
            if failure_count == 2:  # A single failure, such as a deleted run, repairs itself.
                stderr.print(
                    f"MLflow logging failed: {self.last_error}. "
                    f"Retrying every {SYNC_INTERVAL_SECONDS} s."
                )
            self._stop_event.wait(SYNC_INTERVAL_SECONDS)

    def _write_running_study(
        self, writer: "RunWriter", trials: list[Trial], previous: list[Trial]
    ) -> None:
        write_runs(writer, trials, is_study_running=True, previous=previous)
        if len(trials) != len(previous):
            self._log_study(writer, "running")

    def _log_study(self, writer: "RunWriter", state: str) -> None:
        name, space = self.repository.name, self.repository.space
        note = get_progress(self.repository, [*self._trials.values()]).note
        writer.log_study(state, annotate_study(name, state, [note, space.description], {}, {}))
