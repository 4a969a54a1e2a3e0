"""Running a validated space to its end, for both `launch` and `replicate`."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from core.config.component_loader import load_component_class
from core.training.inputs import get_inputs_key
from core.utils.console import show_progress, stderr
from core.utils.errors import InputError
from core.utils.hardware import get_default_device
from study.analysis.summary import format_trial_result
from study.execution.cluster import connect_to_ray
from study.execution.placement import Placement
from study.search.scheduler import TrialScheduler
from study.spaces.data_variants import DataVariant, compute_fingerprints, load_study_data
from study.spaces.episode_checks import check_episodes
from study.spaces.space import Space
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.storage.trial import Trial
from study.tracking.client import get_tracking_uri
from study.workflows import resume
from study.workflows.baselines import prefetch_baselines, update_baselines
from study.workflows.publish import delete_stale_outputs, preload_modules, publish_results
from study.workflows.tracker import Tracker

RAY_JOB_DIRECTORY_NAME = "runtime_resources"


def run_space(
    store: Store,
    name: str,
    space: Space,
    placement: Placement,
    checkpoint_root: str | None = None,
    source_name: str | None = None,
    is_replicating_only: bool = False,
) -> StudyRepository:
    """All validation happens before the encoder or any trial starts."""
    if RAY_JOB_DIRECTORY_NAME in store.path.parts:
        raise InputError(
            "--store: Ray deletes a job's directory, so give an absolute path outside it."
        )
    get_tracking_uri(store)  # Refuses an unsupported tracking URI.
    if placement.gpus == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # For this process's encoding, too.
    for file in space.user_files:
        load_component_class(file)  # Refuses untrusted code before any worker gets it.
    source = StudyRepository(store, source_name) if source_name else None
    stored = resume.find_resumable_study(store, name, space)  # Refuses a change before data loads.
    revision_source = stored or source
    data = load_study_data(space, revision_source.encoder_revisions if revision_source else {})
    space, variants = data.space, data.variants
    if not stored:
        check_episodes(space, [(k, d) for k, v in variants.items() for d in v.datasets.values()])
    store.create_if_missing()
    with store.acquire_lock(name):
        fingerprints = compute_fingerprints(space, variants)
        repository = resume.open_study(store, name, space, fingerprints, checkpoint_root)
        repository.record_encoders({v.settings.encoder: v.encoder_files for v in variants.values()})
        repository.set_attribute("item_counts", data.item_counts)
        delete_stale_outputs(repository)
        if source:
            resume.copy_compatible_trials(repository, source)
        scheduler, tracker = TrialScheduler(repository, is_replicating_only), Tracker(repository)
        with ThreadPoolExecutor(1) as executor:
            prefetch: Future[None] | None = None

            def start_prefetch() -> None:
                nonlocal prefetch
                if prefetch is None:
                    trials = list(scheduler.trials.values())
                    prefetch = executor.submit(prefetch_baselines, variants, trials)
                    executor.submit(preload_modules)

            try:
                if scheduler.remaining_trial_count:
                    _run_trials(scheduler, tracker, variants, placement, start_prefetch)
                if prefetch:
                    prefetch.result()
                update_baselines(repository, variants)
            except BaseException as error:
                tracker.finish_tracking("failed" if isinstance(error, Exception) else "interrupted")
                raise
        publish_results(repository, tracker)
    return repository


def _run_trials(
    scheduler: TrialScheduler,
    tracker: Tracker,
    variants: dict[str, DataVariant],
    placement: Placement,
    on_idle_slot: Callable[[], object],
) -> None:
    """`on_idle_slot` is called when a trial ends and no other remains to take its slot."""
    with connect_to_ray(placement.address):
        from study.execution.remote_encoding import create_remote_encoder
        from study.execution.resources import ClusterResources
        from study.execution.storage_check import check_shared_storage
        from study.execution.tune_adapter import TuneAdapter, run_tuner

        is_fine_tuning = any(variant.settings.train_layers for variant in variants.values())
        cluster = ClusterResources(placement)
        requests = cluster.plan_requests(is_fine_tuning)
        if placement.address:
            check_shared_storage(scheduler.directory, requests[-1])
        if placement.address and requests[0]["GPU"] and get_default_device().type == "cpu":
            for variant in variants.values():
                variant.run_batches = create_remote_encoder(
                    requests[0], cluster.get_label_selector(requests[0])
                )
        inputs = {get_inputs_key(variant.settings): variant.inputs for variant in variants.values()}
        stderr.print(
            f"{scheduler.repository.name}: {scheduler.remaining_trial_count} trials to run, "
            f"{cluster.format_requests(requests)}"
        )
        fractions = {n: _get_completed_fraction(trial) for n, trial in scheduler.trials.items()}
        total = scheduler.unstarted_trial_count + len(fractions) - sum(fractions.values())
        with show_progress("Trials", total) as advance_progress:

            def handle_trial_update(trial: Trial) -> None:
                tracker.update_trial(trial)
                fraction = _get_completed_fraction(trial)
                advance_progress(fraction - fractions.get(trial.number, 0))
                fractions[trial.number] = fraction
                if trial.state != "running":
                    stderr.print(format_trial_result(trial))
                    if scheduler.remaining_trial_count == len(scheduler.active):
                        on_idle_slot()

            scheduler.on_trial_update = handle_trial_update
            run_tuner(TuneAdapter(scheduler, requests, cluster), inputs)


def _get_completed_fraction(trial: Trial) -> float:
    return len(trial.epochs) / (trial.settings.epoch_count + 1) if trial.state == "running" else 1.0
