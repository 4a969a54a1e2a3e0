"""The driver's decisions: which trial to start, record, prune, retry or fail."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from core.utils.errors import RunError, redact_passwords
from study.search import pruning, ranking
from study.search.planner import TrialPlanner
from study.search.worker_report import WorkerReport
from study.spaces.space import Space
from study.storage import checkpoints
from study.storage.repository import StudyRepository
from study.storage.trial import Epoch, Hardware, Outcome, Trial

MAX_IDENTICAL_FAILURES = 3
MAX_WORKER_FAILURES = 5
"""Of one trial, with no finished epoch between them."""
MAX_STORAGE_FAILURES = 3
ELAPSED_TIME_SAVE_INTERVAL_SECONDS = 5


def restrict_to_replicates(space: Space, trials: list[Trial]) -> Space:
    used_count = sum(trial.counts_against_budget for trial in trials)
    return replace(space, trials=used_count, time_limit=None)


def has_remaining_trials(repository: StudyRepository, space: Space) -> bool:
    """Return whether a launch with `space` would train anything. It writes nothing."""
    trials = repository.list_trials()
    has_time = repository.attributes.get("seconds", 0) < (space.time_limit or math.inf)
    return any(trial.state == "running" for trial in trials) or (
        has_time and TrialPlanner(repository, space, trials).count_unstarted_runs(trials) > 0
    )


class TrialScheduler:
    def __init__(self, repository: StudyRepository, is_replicating_only: bool = False) -> None:
        self.repository, self.space = repository, repository.space
        self.on_trial_update: Callable[[Trial], None] = lambda trial: None
        self.directory = checkpoints.get_study_directory(repository)
        self.trials = {trial.number: trial for trial in repository.list_trials()}
        for trial in list(self.trials.values()):
            if trial.state != "running" and not trial.optuna_trial.state.is_finished():
                self.trials[trial.number] = repository.set_optuna_state(trial)
        self.queued = [n for n, trial in self.trials.items() if trial.state == "running"]
        self.active: set[int] = set()
        """The trials that have a worker, or wait for one."""
        if is_replicating_only:
            self.space = restrict_to_replicates(self.space, list(self.trials.values()))
        self._planner = TrialPlanner(repository, self.space, list(self.trials.values()))
        self._planner.save_design()
        self._failure_counts: Counter[int] = Counter()
        self._non_epoch_seconds: dict[int, float] = defaultdict(float)
        self._failure_patterns: list[str] = []
        self._previous_launch_seconds = repository.attributes.get("seconds", 0)
        self._start_time: float | None = None
        """Of this launch's first trial, so that preparing data does not use the time budget."""
        self._delete_stale_files(has_writers=False)

    @property
    def unstarted_trial_count(self) -> int:
        time_limit = self.space.time_limit
        if time_limit and self._get_elapsed_seconds() >= time_limit:
            return 0
        return self._planner.count_unstarted_runs(list(self.trials.values()))

    @property
    def remaining_trial_count(self) -> int:
        return len(self.queued) + len(self.active) + self.unstarted_trial_count

    def start_next_trial(self) -> Trial | None:
        """Interrupted trials precede new ones. Return None if no trial can start yet."""
        if not self.queued and self.unstarted_trial_count:
            proposal = self._planner.propose_trial(list(self.trials.values()))
            if proposal:
                self.queued.append(self._update_trial(self.repository.add_trial(*proposal)).number)
        if not self.queued:
            return None
        self._start_time = self._start_time or time.monotonic()
        self.active.add(number := self.queued.pop(0))
        return self.trials[number]

    def get_required_device(self, number: int) -> str | None:
        """Return the trial's earlier device, else its block's, or None if any will do.

        A block's runs are compared with each other, so a device must not be confounded with their
        levels. The search's runs share a seed but form no block.
        """
        trial = self.trials[number]
        block = [
            other
            for other in self.trials.values()
            if "search" not in (trial.phase, other.phase)
            and (other.settings.seed, other.dev_fold) == (trial.settings.seed, trial.dev_fold)
        ]
        return next((run.hardware.device for run in (trial, *block) if run.hardware), None)

    def record_hardware(self, number: int, hardware: Hardware) -> None:
        if hardware != self.trials[number].hardware:
            self.trials[number] = self.repository.set_hardware(self.trials[number], hardware)

    def handle_report(self, number: int, report: WorkerReport) -> bool:
        """Return whether the trial continues."""
        trial = self.trials[number]
        if report.kind == "storage_error":
            self._handle_storage_error(number, report.reason)
            return False
        # A restarted worker repeats the reports of epochs that are already recorded.
        if report.kind == "epoch" and report.epoch > len(trial.epochs):
            trial = self._record_epoch(trial, report)
        else:
            self._non_epoch_seconds[number] += report.seconds
        if report.kind == "refit_epoch":
            self._failure_counts[number] = 0
        elif report.kind == "epoch":
            trials = list(self.trials.values())
            if report.epoch == len(trial.epochs) and pruning.should_prune(trial, trials):
                self._finish_trial(trial, "pruned", epoch=trial.best_epoch, metrics=trial.metrics)
        elif report.kind == "failed":
            self._finish_trial(trial, "failed", reason=redact_passwords(report.reason))
        else:
            results = {"metrics": report.metrics, "intervals": report.intervals}
            self._finish_trial(trial, "complete", epoch=report.epoch, **results)
        return number in self.active

    def handle_worker_failure(self, number: int) -> None:
        """Retry a trial whose worker or node died, unless the trial seems to be the cause."""
        self._failure_counts[number] += 1
        if self._failure_counts[number] < MAX_WORKER_FAILURES:
            self._requeue_trial(number)
        else:
            reason = (
                f"its worker died {MAX_WORKER_FAILURES} times without finishing an epoch, "
                "possibly from running out of memory"
            )
            self._finish_trial(self.trials[number], "failed", reason=reason)

    def _record_epoch(self, trial: Trial, report: WorkerReport) -> Trial:
        epoch = Epoch(report.metrics, time.time(), report.seconds)
        history = [e.metrics for e in (*trial.epochs, epoch)]
        pruning_value = pruning.compute_pruning_value(self.space, history)
        trial = self._update_trial(self.repository.add_epoch(trial, epoch, pruning_value))
        self._failure_counts[trial.number] = 0
        self._save_elapsed_time(ELAPSED_TIME_SAVE_INTERVAL_SECONDS)
        return trial

    def _handle_storage_error(self, number: int, reason: str) -> None:
        """The trial is not at fault, so it stays unfinished and keeps its last checkpoint."""
        self._failure_counts[number] += 1
        self._requeue_trial(number)
        if self._failure_counts[number] >= MAX_STORAGE_FAILURES:
            raise RunError(
                f"Cannot write checkpoints to {self.directory.uri}: {reason}. "
                "Finished work is saved. Fix the cause, and run the same command."
            )

    def _requeue_trial(self, number: int) -> None:
        self.active.remove(number)
        self.queued.append(number)

    def _update_trial(self, trial: Trial) -> Trial:
        self.trials[trial.number] = trial
        self.on_trial_update(trial)
        return trial

    def _get_elapsed_seconds(self) -> float:
        """The time budget covers all launches."""
        launch_seconds = time.monotonic() - self._start_time if self._start_time else 0
        return self._previous_launch_seconds + launch_seconds

    def _save_elapsed_time(self, min_interval_seconds: float) -> None:
        elapsed = self._get_elapsed_seconds()
        if elapsed - self.repository.attributes.get("seconds", 0) >= min_interval_seconds:
            self.repository.set_attribute("seconds", elapsed)

    def _finish_trial(self, trial: Trial, state: str, **outcome_fields: Any) -> None:
        seconds = sum(epoch.seconds for epoch in trial.epochs)
        seconds += self._non_epoch_seconds.pop(trial.number, 0)
        outcome = Outcome(state, seconds=seconds, ended=time.time(), **outcome_fields)
        self.active.remove(trial.number)
        self._save_elapsed_time(0 if self.space.time_limit else ELAPSED_TIME_SAVE_INTERVAL_SECONDS)
        self._update_trial(self.repository.finish_trial(trial, outcome))
        self._delete_stale_files(has_writers=True)
        self._check_repeated_failures(outcome.reason)

    def _check_repeated_failures(self, reason: str) -> None:
        self._failure_patterns.append(re.sub(r"[\d.]+", "", reason))
        recent = self._failure_patterns[-MAX_IDENTICAL_FAILURES:]
        is_repeated = recent.count(recent[-1]) == MAX_IDENTICAL_FAILURES
        has_result = any(trial.state in ("complete", "pruned") for trial in self.trials.values())
        if is_repeated and not has_result and self.remaining_trial_count:
            raise RunError(
                f"Stopped early: {MAX_IDENTICAL_FAILURES} trials failed with the same error and "
                f"none has succeeded: {reason}"
            )

    def _delete_stale_files(self, has_writers: bool) -> None:
        trials = list(self.trials.values())
        running = {trial.number for trial in trials if trial.state == "running"}
        retained = ranking.select_retained_trials(trials)
        checkpoints.delete_stale_files(self.directory, running, retained, has_writers)
