"""One run from start to finish, as a generator of epochs that can be stopped and resumed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from core.config.settings import Settings
from core.evaluation import evaluator
from core.evaluation.intervals import sum_by_lemma
from core.evaluation.items import check_items
from core.evaluation.metric import Metrics
from core.evaluation.pairs import HierarchyPairs
from core.evaluation.registry import (
    PARAMETER_COUNT,
    STEPS_PER_EPOCH,
    STRATEGY_SHARE,
    check_selection_metric,
    get_selection_metric,
)
from core.inference.model import Calibration, SenseModel
from core.inference.scoring import CandidateScorer
from core.migrations import LEMMA_SUMS_SECTION
from core.training.baselines import FROZEN_ENCODER_BASELINE, evaluate_baselines
from core.training.checkpoints import Checkpoint, CheckpointFile, compute_run_key
from core.training.history import History, select_best_epoch
from core.training.inputs import Inputs
from core.training.model_builder import ModelBuilder
from core.training.optimization import OptimizationLoop
from core.utils import hardware
from core.utils.archive import ArrayArchive


@dataclass(frozen=True)
class RunResult:
    model: SenseModel
    dev_metrics: Metrics
    """At the selected epoch."""
    test: evaluator.TestResult

    @property
    def metrics(self) -> Metrics:
        return (
            self.dev_metrics | self.test.metrics | {PARAMETER_COUNT: self.model.prototypes.shape[1]}
        )

    def to_archive(self) -> ArrayArchive:
        archive = ArrayArchive(
            metadata={
                "test": self.test.metrics,
                "intervals": self.test.intervals,
                "keys": self.test.key_file,
                "examples": self.test.examples,
            }
        )
        archive.set_section("model", self.model.to_archive())
        lemmas, lemma_ids = np.unique(self.test.lemmas, return_inverse=True)
        sums = {name: sum_by_lemma(ratio, lemma_ids) for name, ratio in self.test.ratios.items()}
        archive.set_section(LEMMA_SUMS_SECTION, ArrayArchive(sums, {"lemmas": lemmas.tolist()}))
        return archive


class Trainer:
    def __init__(
        self,
        settings: Settings,
        inputs: Inputs,
        checkpoint_file: CheckpointFile | None = None,
        device: torch.device | None = None,
    ) -> None:
        self.settings, self.inputs, self.checkpoint_file = settings, inputs, checkpoint_file
        self.device = device or hardware.get_default_device()
        if self.device.type == "cuda":
            torch.use_deterministic_algorithms(True)
        check_selection_metric(settings)
        check_items(inputs.dataset, settings, [get_selection_metric(settings)])
        self.run_key = compute_run_key(settings, inputs)
        self.loop = OptimizationLoop(ModelBuilder(settings, inputs, self.device, ("train",)))
        self.dev_items = self.builder.build_items("dev")
        self.dev_pairs = HierarchyPairs.from_dataset(inputs.dataset, self.builder.inventory, "dev")
        self.history: History = []
        self.refit_epoch_count = 0
        self._best = ArrayArchive()
        self._restore_checkpoint()

    @property
    def builder(self) -> ModelBuilder:
        return self.loop.builder

    @property
    def best_epoch(self) -> int:
        """0 before the first evaluation."""
        return select_best_epoch(self.history, self.settings) or 0

    def train_epochs(self) -> Iterator[Metrics]:
        """Train the remaining epochs. Each is checkpointed before it is yielded."""
        settings, best_scorer = self.settings, None
        for epoch in range(len(self.history) + 1, settings.epoch_count + 1):
            metrics, scorer = {STEPS_PER_EPOCH: 0.0, STRATEGY_SHARE: 0.0}, None
            if settings.geometry_spec.is_trained:
                metrics = self.loop.train_epoch(epoch)
            if epoch % settings.eval_every == 0 or epoch == settings.epoch_count:
                scorer, dev_metrics = self.evaluate_dev()
                metrics |= dev_metrics
            self.history.append(metrics)
            if scorer and self.best_epoch == epoch:
                self._best, best_scorer = (
                    ArrayArchive(self.builder.network.export_weights()),
                    scorer,
                )
            if epoch == settings.epoch_count:
                self._calibrate_best_epoch(best_scorer)
            self._save_checkpoint()
            yield metrics

    def evaluate_dev(self) -> tuple[CandidateScorer, Metrics]:
        """Return the current weights' scores on dev, and their cross-fitted metrics."""
        scorer = self.builder.score_items(self.builder.build_model(), self.dev_items)
        return scorer, evaluator.evaluate_dev(scorer, self.dev_items, self.dev_pairs)

    def refit_epochs(self) -> Iterator[int]:
        """With `refit`, train again on train and dev for the selected number of epochs."""
        if not self.settings.refit:
            return
        if not self.refit_epoch_count:
            self._start_refit()
        while self.settings.geometry_spec.is_trained and self.refit_epoch_count < self.best_epoch:
            self.loop.train_epoch(self.refit_epoch_count + 1)
            self.refit_epoch_count += 1
            self._save_checkpoint()
            yield self.refit_epoch_count

    def run_to_completion(self) -> RunResult:
        """Train whatever remains, then test the selected epoch or its refit."""
        for run_phase in (self.train_epochs, self.refit_epochs):
            for _ in run_phase():
                pass
        if not self.settings.refit:
            self.builder.network.load_weights(self._best.arrays)
        dataset = self.inputs.dataset
        model = self.builder.build_model(Calibration.from_json(self._best.metadata))
        items = self.builder.build_items("test")
        scorer = self.builder.score_items(model, items)
        pairs = HierarchyPairs.from_dataset(dataset, model.inventory, "test")
        baseline = evaluate_baselines(self.settings, self.inputs).ratios[FROZEN_ENCODER_BASELINE]
        test = evaluator.evaluate_test(model, scorer, items, pairs, baseline)
        return RunResult(model, self.history[self.best_epoch - 1], test)

    def _calibrate_best_epoch(self, scorer: CandidateScorer | None) -> None:
        """`scorer` is None if that epoch was trained before the run was resumed."""
        builder, items = self.builder, self.dev_items
        if scorer is None:
            builder.network.load_weights(self._best.arrays)
            scorer = builder.score_items(builder.build_model(), items)
        self._best.metadata = Calibration.from_labels(
            scorer, items.labels, items.is_labelled
        ).to_json()

    def _start_refit(self) -> None:
        del self.loop  # Two fine-tuned encoders may not fit in memory together.
        builder = ModelBuilder(self.settings, self.inputs, self.device, ("train", "dev"))
        self.loop = OptimizationLoop(builder)

    def _save_checkpoint(self) -> None:
        if self.checkpoint_file:
            checkpoint = Checkpoint(
                history=self.history,
                refit_epoch_count=self.refit_epoch_count,
                weights=self.builder.network.export_weights(),
                optimizer_state=self.loop.export_optimizer_state(),
                best=self._best,
            )
            self.checkpoint_file.save_checkpoint(checkpoint, self.run_key)

    def _restore_checkpoint(self) -> None:
        file = self.checkpoint_file
        if file is None or not (checkpoint := file.load_checkpoint(self.settings, self.run_key)):
            return
        self.history, self._best = checkpoint.history, checkpoint.best
        self.refit_epoch_count = checkpoint.refit_epoch_count
        if self.refit_epoch_count:
            self._start_refit()
        self.builder.network.load_weights(checkpoint.weights)
        self.loop.load_optimizer_state(checkpoint.optimizer_state)
