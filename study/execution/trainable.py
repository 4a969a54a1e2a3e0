"""What runs on a worker: the trainer, with one epoch per Tune step."""

import gc
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import ray
from ray import tune

from core.config.component_loader import describe_error, trust_component
from core.config.settings import Settings
from core.migrations import add_implied_settings
from core.utils.cli import reduce_gc_frequency
from core.utils.errors import RunError
from core.utils.files import StorageDirectory
from study.search.worker_report import WorkerReport

MAX_REASON_LENGTH = 1000
MAX_VECTOR_BYTES_FOR_ALL_FOLDS = 1 << 26
"""With more vectors, a worker keeps the features and baselines of its latest dev fold only."""


@dataclass(frozen=True, kw_only=True)
class TrialJob:
    """Jobs and reports travel as JSON strings, because Tune flattens and copies nested values."""

    settings: dict[str, Any]
    inputs_key: str
    directory_uri: str
    checkpoint_name: str
    result_name: str
    recorded_epoch_count: int
    thread_count: int


class TrialTrainable(tune.Trainable):
    """Tune reuses the process for later trials, which then share its deserialised inputs."""

    def setup(self, config: dict[str, Any], input_refs: Any = None) -> None:
        reduce_gc_frequency()
        self._input_refs = input_refs
        self._inputs_by_key: dict[str, Any] = {}
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._reports = self._run_job(TrialJob(**json.loads(new_config["job"])))
        self._release_gpu_memory()
        return True

    def step(self) -> dict[str, str]:
        start_time = time.monotonic()
        try:
            report = next(self._reports)
        except OSError as error:
            report = WorkerReport("storage_error", reason=str(error))
        except ray.exceptions.RayError:
            raise  # A cluster failure, so the scheduler retries the trial.
        except Exception as error:
            reason = str(error) if isinstance(error, RunError) else describe_error(error)
            report = WorkerReport("failed", reason=reason.strip()[:MAX_REASON_LENGTH])
        report = replace(report, seconds=time.monotonic() - start_time)
        return {"report": json.dumps(asdict(report))}

    def _run_job(self, job: TrialJob) -> Iterator[WorkerReport]:
        import torch

        from core.training.checkpoints import CheckpointFile
        from core.training.trainer import Trainer
        from core.utils.hardware import find_gpu_problem, get_default_device

        torch.set_num_threads(job.thread_count)
        if ray.get_gpu_ids() and (problem := find_gpu_problem()):
            # Its node joined after the trial was queued. The retry excludes that node.
            raise ray.exceptions.RayError(problem)
        device = get_default_device() if ray.get_gpu_ids() else torch.device("cpu")
        directory = StorageDirectory(job.directory_uri)
        checkpoint_file = CheckpointFile(directory, job.checkpoint_name)
        # A plugin that only this node has must not enable its feature groups.
        settings = Settings(**add_implied_settings(job.settings))
        for file in settings.component_files.values():
            trust_component(file)  # The launcher has checked it.
        inputs = self._get_inputs(job.inputs_key, settings.dev_fold_index)
        trainer = Trainer(settings, inputs, checkpoint_file, device)
        # The checkpoint may be ahead of the database. Repeating the last recorded epoch as well
        # lets the scheduler redo a pruning decision that a crash interrupted.
        for epoch in range(max(job.recorded_epoch_count, 1), len(trainer.history) + 1):
            yield WorkerReport("epoch", epoch, trainer.history[epoch - 1])
        for metrics in trainer.train_epochs():
            yield WorkerReport("epoch", len(trainer.history), metrics)
        for _ in trainer.refit_epochs():
            yield WorkerReport("refit_epoch")
        result = trainer.run_to_completion()
        directory.write_archive(job.result_name, result.to_archive())
        yield WorkerReport("complete", trainer.best_epoch, result.metrics, result.test.intervals)

    def _get_inputs(self, key: str, dev_fold: int) -> Any:
        if key not in self._inputs_by_key:
            self._inputs_by_key = {key: ray.get(self._input_refs[key])}
        for fold, inputs in self._inputs_by_key[key].items():
            if fold != dev_fold and inputs.vectors.nbytes > MAX_VECTOR_BYTES_FOR_ALL_FOLDS:
                inputs.shared_results.clear()
        return self._inputs_by_key[key][dev_fold]

    def _release_gpu_memory(self) -> None:
        import torch

        if torch.cuda.is_initialized():
            gc.collect()
            torch.cuda.empty_cache()
