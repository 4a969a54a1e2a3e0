"""The two baselines of a run. Neither is trained, and both have the run's data and settings."""

from dataclasses import dataclass

import numpy as np
import torch

from core.config.settings import PATH_SETTINGS, Settings
from core.evaluation.cross_fitting import predict_out_of_fold
from core.evaluation.evaluator import (
    add_prefix,
    compute_dev_ratios,
    compute_test_ratios,
    fit_selected_rule,
)
from core.evaluation.intervals import Ratios
from core.inference.features.protocol import CandidateBatch
from core.inference.queries import HYPERNYM_COUNT, TaskPredictions
from core.training.inputs import Inputs
from core.training.model_builder import ModelBuilder
from core.utils.hashing import hash_values

FREQUENCY_BASELINE, FROZEN_ENCODER_BASELINE = "frequency baseline", "frozen-encoder baseline"


@dataclass(frozen=True)
class BaselineResults:
    ratios: dict[str, Ratios]
    """Each baseline's `dev/...` and `test/...` ratios."""
    test_lemmas: list[str]


def get_baseline_settings(settings: Settings) -> Settings:
    """The frozen-encoder baseline is the run's own pipeline, without its geometry or training."""
    changes = {"model": "bert_nn", "train_layers": 0, "select_by": None}
    return Settings(**settings.to_json() | changes)


def get_baseline_key(settings: Settings) -> str:
    """Runs with equal keys have the same baselines."""
    values = get_baseline_settings(settings).to_applicable_json()
    return hash_values({name: v for name, v in values.items() if name not in PATH_SETTINGS})


def predict_by_frequency(batch: CandidateBatch) -> TaskPredictions:
    """The most frequent sense; always new; always the senses with the most children."""
    inventory, query_count = batch.inventory, len(batch.lemma_ids)
    broadest = np.argsort(-inventory.child_counts, kind="stable")[:HYPERNYM_COUNT]
    return TaskPredictions(
        batch.senses.select_best(inventory.entry_counts[batch.senses.entry_ids], query_count),
        np.ones(query_count, bool),
        np.tile(broadest, (len(batch.hypernyms.query_indices), 1)),
    )


def evaluate_baselines(settings: Settings, inputs: Inputs) -> BaselineResults:
    if (key := get_baseline_key(settings)) not in inputs.shared_results:
        inputs.shared_results[key] = _compute_results(get_baseline_settings(settings), inputs)
    return inputs.shared_results[key]


def _compute_results(settings: Settings, inputs: Inputs) -> BaselineResults:
    """It runs on the CPU, so that the launcher and every worker get the same results."""
    builder = ModelBuilder(settings, inputs, torch.device("cpu"), ("train",))
    model, dev = builder.build_model(), builder.build_items("dev")
    dev_scorer = builder.score_items(model, dev)
    if settings.refit:
        builder = ModelBuilder(settings, inputs, torch.device("cpu"), ("train", "dev"))
        model = builder.build_model()
    rule = fit_selected_rule(dev_scorer, dev.labels, dev.is_labelled)
    test = builder.build_items("test")
    test_scorer = builder.score_items(model, test)

    def compute_ratios(on_dev: TaskPredictions, on_test: TaskPredictions) -> Ratios:
        dev_ratios = add_prefix("dev", compute_dev_ratios(dev, on_dev))
        return dev_ratios | add_prefix("test", compute_test_ratios(test, on_test))

    ratios = {
        FREQUENCY_BASELINE: compute_ratios(
            predict_by_frequency(dev_scorer.batch), predict_by_frequency(test_scorer.batch)
        ),
        FROZEN_ENCODER_BASELINE: compute_ratios(
            predict_out_of_fold(fit_selected_rule, dev_scorer, dev), rule.predict(test_scorer)
        ),
    }
    return BaselineResults(ratios, test.lemmas)
