"""Connecting Ray Tune's hooks to the scheduler. Every launch starts a new Tuner."""

import json
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler

from core.training.inputs import Inputs, get_inputs_key
from core.utils.console import stderr
from study.execution.resources import ClusterResources, Resources, format_resources
from study.execution.trainable import TrialJob, TrialTrainable
from study.search.scheduler import TrialScheduler
from study.search.worker_report import WorkerReport
from study.storage.checkpoints import get_checkpoint_file_name, get_result_file_name
from study.storage.trial import Hardware

CLUSTER_POLL_INTERVAL_SECONDS = 2


class TuneAdapter:
    """The state that Tune's searcher, scheduler and stopper share."""

    def __init__(
        self, scheduler: TrialScheduler, requests: list[Resources], cluster: ClusterResources
    ) -> None:
        self.scheduler, self.requests, self.cluster = scheduler, requests, cluster
        self._waiting_numbers: list[int] = []
        """The trials that wait for a slot on their block's device, which Tune does not know."""
        self.error: Exception | None = None
        self._numbers_by_tune_id: dict[str, int] = {}
        self._slot_count, self._last_poll_time = -1, 0.0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()  # Tune pickles its configuration for Tuner.restore, which is never used.

    def capture_errors(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Tune would attribute a driver error to the trial, so save it to raise after `fit`."""
        try:
            return None if self.error else action(*arguments)
        except Exception as error:
            self.error = error
            return None

    def suggest_config(self, tune_id: str) -> Any:
        scheduler = self.scheduler
        if not (selection := self._select_trial()):
            return None if scheduler.active else tune.search.Searcher.FINISHED
        number, request = selection
        self._numbers_by_tune_id[tune_id] = number
        hardware, required_device = _get_hardware(request), scheduler.get_required_device(number)
        if required_device not in (None, hardware.device):
            stderr.print(
                f"Trial {number} runs on {hardware.device}. It or its block began on "
                f"{required_device}, where this launch has no slot."
            )
        scheduler.record_hardware(number, hardware)
        trial = scheduler.trials[number]
        job = TrialJob(
            settings=trial.settings.to_json(),
            inputs_key=get_inputs_key(trial.settings),
            directory_uri=scheduler.directory.uri,
            checkpoint_name=get_checkpoint_file_name(trial.number),
            result_name=get_result_file_name(trial.number),
            recorded_epoch_count=len(trial.epochs),
            thread_count=hardware.thread_count,
        )
        selector = self.cluster.get_label_selector(request)
        return {"job": json.dumps(asdict(job)), "resources": json.dumps([request, selector])}

    def handle_result(self, tune_id: str, result: dict[str, Any]) -> bool:
        """Return whether the trial continues."""
        number = self._numbers_by_tune_id.pop(tune_id)
        continues = self.scheduler.handle_report(
            number, WorkerReport(**json.loads(result["report"]))
        )
        if continues:
            self._numbers_by_tune_id[tune_id] = number
        return continues

    def handle_trial_end(self, tune_id: str) -> None:
        """If the scheduler did not stop the trial, its worker has died."""
        if tune_id in self._numbers_by_tune_id:
            self.scheduler.handle_worker_failure(self._numbers_by_tune_id.pop(tune_id))

    def _select_trial(self) -> tuple[int, Resources] | None:
        """Return a trial's number and request. Later trials pass those that must wait."""
        max_concurrency, waiting = self._get_max_concurrency(), self._waiting_numbers
        if len(self._numbers_by_tune_id) >= max_concurrency:
            return None
        slot_counts = {_get_hardware(r): self.cluster.count_slots(r) for r in self.requests}
        for index in range(max_concurrency):
            if index == len(waiting):
                if not (trial := self.scheduler.start_next_trial()):
                    break
                waiting.append(trial.number)
            if request := self._find_free_request(waiting[index], slot_counts):
                return waiting.pop(index), request
        return None

    def _find_free_request(self, number: int, slot_counts: dict[Hardware, int]) -> Resources | None:
        """Return the first with a free slot, on the required device if the cluster has it."""
        device = self.scheduler.get_required_device(number)
        matching = [h for h, count in slot_counts.items() if h.device == device and count]
        used = [self.scheduler.trials[n].hardware for n in self._numbers_by_tune_id.values()]
        for request in self.requests:
            hardware = _get_hardware(request)
            # `_get_max_concurrency` limits the last request.
            is_free = request is self.requests[-1] or used.count(hardware) < slot_counts[hardware]
            if is_free and (hardware in matching or not matching):
                return request
        return None

    def _get_max_concurrency(self) -> int:
        """Under an autoscaler, `slot_count // 2` extra trials stay pending as its demand."""
        if time.monotonic() - self._last_poll_time > CLUSTER_POLL_INTERVAL_SECONDS:
            self.scheduler.repository.store.check_locks()
            slot_count = self.cluster.count_slots(request := self.requests[-1])
            if not slot_count and self._slot_count:
                stderr.print(f"Waiting for a node with {format_resources(request)}")
            self._slot_count, self._last_poll_time = slot_count, time.monotonic()
        pending_count = max(1, self._slot_count // 2) * self.cluster.can_scale_up
        return self.cluster.placement.limit_concurrency(max(self._slot_count + pending_count, 1))


def _get_hardware(request: Resources) -> Hardware:
    return Hardware("cuda" if request["GPU"] else "cpu", int(request["CPU"]))


class _Searcher(tune.search.Searcher):
    def __init__(self, adapter: TuneAdapter) -> None:
        super().__init__()
        self.adapter = adapter

    def suggest(self, trial_id: str) -> Any:
        config = self.adapter.capture_errors(self.adapter.suggest_config, trial_id)
        return self.FINISHED if self.adapter.error else config

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self.adapter.capture_errors(self.adapter.handle_trial_end, trial_id)


class _Scheduler(FIFOScheduler):
    def __init__(self, adapter: TuneAdapter) -> None:
        super().__init__()
        self.adapter = adapter

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        continues = self.adapter.capture_errors(self.adapter.handle_result, trial.trial_id, result)
        return self.CONTINUE if continues else self.STOP


class _Stopper(tune.Stopper):
    def __init__(self, adapter: TuneAdapter) -> None:
        self.adapter = adapter

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.adapter.error is not None


def _create_resource_request(config: dict[str, str]) -> tune.PlacementGroupFactory:
    request, selector = json.loads(config["resources"])
    return tune.PlacementGroupFactory(
        [request], bundle_label_selector=[selector] if selector else None
    )


def run_tuner(adapter: TuneAdapter, inputs_by_key: dict[str, dict[int, Inputs]]) -> None:
    """A key has the inputs of each dev fold. They are one object, to share their arrays."""
    # Ray's object store copies each to a node once, and that node's workers share the arrays.
    input_refs = {key: ray.put(inputs) for key, inputs in inputs_by_key.items()}
    trainable = tune.with_parameters(TrialTrainable, input_refs=input_refs)
    with tempfile.TemporaryDirectory() as storage_path, warnings.catch_warnings(action="ignore"):
        tune.Tuner(
            tune.with_resources(trainable, _create_resource_request),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(adapter),
                scheduler=_Scheduler(adapter),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=storage_path,
                stop=_Stopper(adapter),
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if adapter.error:
        raise adapter.error
