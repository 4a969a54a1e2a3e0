"""A real store and scheduler, with a formula instead of the trainer."""

import itertools
import json
from dataclasses import replace
from functools import cache

import optuna

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from core.migrations import FORMAT_VERSION
from core.training.history import select_best_epoch
from study.search.design import Design, extend_design
from study.search.scheduler import TrialScheduler
from study.search.tuning import select_candidates
from study.search.worker_report import WorkerReport
from study.spaces.space import Space, get_data_key
from study.spaces.space_file import load_space
from study.storage.store import Store
from study.storage.trial import Trial
from study.workflows.resume import open_study
from tests.support.toy_data import write_space


def simulate_study(directory, search, evaluate_params, fixed=None, name="s", **sections):
    """`evaluate_params` returns a score (or one per epoch) and false containment, or raises."""
    repository = open_simulated_study(directory, search, fixed, name, **sections)
    run_simulated_trials(repository, evaluate_params)
    return repository


def open_simulated_study(directory, search, fixed=None, name="s", **sections):
    """Create the study, or open it again as a launch does. TPE is faster than the default."""
    sections = {"sampler": "tpe"} | sections
    path = write_space(directory / "s.yaml", {"epochs": 5} | (fixed or {}), search, **sections)
    store = Store(directory / "store")
    store.create_if_missing()
    fingerprints = {get_data_key({"dev_fold": fold}): f"fold {fold}" for fold in range(7)}
    return open_study(store, name, load_space(path), fingerprints, None)


def run_simulated_trials(repository, evaluate_params, max_count=None, slot_count=1):
    """After `max_count` trials it stops as a killed launcher does, with others left running."""
    scheduler, active = TrialScheduler(repository), []
    for _ in itertools.islice(itertools.count(), max_count):
        while len(active) < slot_count and (trial := scheduler.start_next_trial()):
            active.append(trial)
        if not active:
            assert not scheduler.remaining_trial_count
            return
        trial = active.pop(0)
        for report in _generate_reports(trial, evaluate_params):
            if not scheduler.handle_report(trial.number, report):
                break


def _generate_reports(trial, evaluate_params):
    try:
        scores, false_containment = evaluate_params(trial.params)
    except ValueError as error:
        yield WorkerReport("failed", reason=str(error))
        return
    history, epoch_count = [], trial.settings.epochs
    if not isinstance(scores, list):
        scores = [scores * (index + 1) / epoch_count for index in range(epoch_count)]
    for epoch, score in enumerate(scores, 1):
        history.append({HIERARCHY_SCORE: score, FALSE_CONTAINMENT: false_containment})
        yield WorkerReport("epoch", epoch, history[-1])
    epoch = select_best_epoch(history, trial.settings)
    yield WorkerReport("complete", epoch, history[epoch - 1])


def create_trial(space, params, metrics):
    """Return a trial that is in no store. It has failed if `metrics` is an error's text."""
    outcome = {"state": "complete", "epoch": 1, "metrics": metrics}
    if isinstance(metrics, str):
        outcome = {"state": "failed", "reason": metrics}
    attributes = {"format": FORMAT_VERSION, "phase": "factorial", "outcome": outcome}
    stored = optuna.trial.create_trial(value=0, user_attrs=attributes)
    stored.params = params
    return Trial(stored, space)


def simulate_design(space, compute_metrics):
    """Return the tuned design and its blocks. With no store or search, it takes milliseconds."""
    design = _create_design(json.dumps(space.to_json()))

    def run_trial(params):
        return create_trial(space, params, compute_metrics(params))

    if runs := [(candidate, run_trial(p)) for candidate, p in design.list_tuning_runs(space)]:
        design = replace(design, selected=select_candidates(space, runs))
    return design, [[*map(run_trial, block)] for block in design.list_factorial_runs(space)]


@cache
def _create_design(space_json):
    return extend_design(Design(), Space.from_json(json.loads(space_json)), 0)
