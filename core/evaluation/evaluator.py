"""Computing every registered metric of a SenseModel on dev or on test."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.evaluation import official_f1
from core.evaluation.calibration_error import compute_calibration_error
from core.evaluation.cross_fitting import predict_out_of_fold
from core.evaluation.examples import select_examples
from core.evaluation.hierarchy import PairContainments
from core.evaluation.intervals import Ratios, compute_confidence_intervals, compute_values
from core.evaluation.items import EvaluationItems
from core.evaluation.metric import CalibrationMetric, HierarchyMetric, Metrics, TaskMetric
from core.evaluation.pairs import HierarchyPairs
from core.evaluation.registry import (
    GEOMETRY_VARIANT,
    METRICS,
    THESIS_VARIANT,
    add_variant,
    get_beta_variant,
    list_task_metrics,
    to_gain_name,
)
from core.geometry.protocol import Geometry
from core.geometry.region import RegionGeometry
from core.inference.calibration.blend_rule import fit_blend_rule
from core.inference.calibration.geometry_rule import fit_geometry_rule
from core.inference.calibration.labels import GoldLabels
from core.inference.calibration.probabilities import Probabilities
from core.inference.calibration.thesis_rule import fit_thesis_rule
from core.inference.model import SenseModel
from core.inference.queries import TaskPredictions
from core.inference.scoring import CandidateScorer, DecisionRule
from core.utils.arrays import Array
from core.utils.tensors import map_row_pairs


@dataclass(frozen=True, kw_only=True)
class TestResult:
    metrics: Metrics
    ratios: Ratios
    lemmas: list[str]
    """Of each example, in the order of the ratios' terms."""
    intervals: dict[str, list[float]]
    key_file: str
    """The predictions in the WSD Evaluation Framework's format."""
    examples: list[dict[str, Any]]


def add_prefix(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in values.items()}


def fit_selected_rule(scorer: CandidateScorer, labels: GoldLabels, mask: Array) -> DecisionRule:
    """Fit only the rule that the setting `rule` selects."""
    fit_rule = fit_thesis_rule if scorer.geometry.settings.rule == "thesis" else fit_blend_rule
    return fit_rule(scorer, labels, mask)


def evaluate_dev(scorer: CandidateScorer, items: EvaluationItems, pairs: HierarchyPairs) -> Metrics:
    ratios = compute_dev_ratios(items, predict_out_of_fold(fit_selected_rule, scorer, items))
    thesis_predictions = predict_out_of_fold(fit_thesis_rule, scorer, items)
    ratios |= _compute_thesis_ratios(thesis_predictions, scorer, items)
    geometry_predictions = predict_out_of_fold(fit_geometry_rule, scorer, items)
    ratios |= _compute_variant_ratios(GEOMETRY_VARIANT, geometry_predictions, items)
    hierarchy = compute_hierarchy_metrics(
        scorer.geometry, scorer.embeddings[items.is_labelled], pairs, scorer.prototypes
    )
    return add_prefix("dev", compute_values(ratios) | hierarchy)


def evaluate_test(
    model: SenseModel,
    scorer: CandidateScorer,
    items: EvaluationItems,
    pairs: HierarchyPairs,
    baseline: Ratios,
) -> TestResult:
    """`baseline` has the frozen-encoder baseline's `test/...` ratios on the same items."""
    predictions = model.decision_rule.predict(scorer)
    ratios = compute_test_ratios(items, predictions)
    main_ratios = add_prefix("test", {k: ratio for k, ratio in ratios.items() if k in METRICS})
    gains, gain_intervals = compute_gains(main_ratios, baseline, items.lemmas)
    calibration = model.get_calibration()
    ratios |= _compute_thesis_ratios(calibration.thesis.predict(scorer), scorer, items)
    if rule := calibration.geometry:
        ratios |= _compute_variant_ratios(GEOMETRY_VARIANT, rule.predict(scorer), items)
    hierarchy = compute_hierarchy_metrics(
        scorer.geometry, scorer.embeddings[items.is_labelled], pairs, scorer.prototypes
    )
    errors = _compute_calibration_errors(items, model.compute_probabilities(scorer))
    return TestResult(
        metrics=add_prefix("test", compute_values(ratios) | hierarchy | errors) | gains,
        ratios=add_prefix("test", ratios),
        lemmas=items.lemmas,
        intervals=compute_confidence_intervals(main_ratios, items.lemmas) | gain_intervals,
        key_file=official_f1.format_key_file(official_f1.get_predicted_keys(items, predictions)),
        examples=select_examples(items, predictions),
    )


def _compute_calibration_errors(
    items: EvaluationItems, probabilities: Probabilities | None
) -> Metrics:
    outcomes = {
        name: metric.select_outcomes(items, probabilities)
        for name, metric in METRICS.items()
        if probabilities and isinstance(metric, CalibrationMetric)
    }
    return {
        name: compute_calibration_error(*pair) for name, pair in outcomes.items() if len(pair[0])
    }


def compute_gains(
    ratios: Ratios, baseline: Ratios, lemmas: list[str]
) -> tuple[Metrics, dict[str, list[float]]]:
    """Return each metric's difference from `baseline`, and its paired interval."""
    baseline_values = compute_values(baseline)
    values = {k: v for k, v in compute_values(ratios).items() if k in baseline_values}
    intervals = compute_confidence_intervals({k: ratios[k] for k in values}, lemmas, baseline)
    return (
        {to_gain_name(name): value - baseline_values[name] for name, value in values.items()},
        {to_gain_name(name): interval for name, interval in intervals.items()},
    )


def compute_dev_ratios(items: EvaluationItems, predictions: TaskPredictions) -> Ratios:
    return {metric.name: metric.compute_ratio(items, predictions) for metric in list_task_metrics()}


def compute_test_ratios(items: EvaluationItems, predictions: TaskPredictions) -> Ratios:
    """If test contains SemEval-2007, which the thesis uses as dev, also score the rest alone."""
    ratios = {
        name: metric.compute_ratio(items, predictions)
        for name, metric in METRICS.items()
        if isinstance(metric, TaskMetric)
    }
    mask = np.array([not name.startswith("semeval2007.") for name in items.instance_ids], bool)
    if mask.all():
        return ratios
    masked = {name: (a * mask, b * mask) for name, (a, b) in ratios.items()}
    return ratios | add_prefix("without_semeval2007", masked)


def _compute_variant_ratios(
    variant: str, predictions: TaskPredictions, items: EvaluationItems
) -> Ratios:
    ratios = compute_dev_ratios(items, predictions)
    return {add_variant(name, variant): ratio for name, ratio in ratios.items()}


def _compute_thesis_ratios(
    predictions: TaskPredictions, scorer: CandidateScorer, items: EvaluationItems
) -> Ratios:
    """The thesis's rule's `predictions` are scored whatever `rule` is, and so is each `beta`."""
    ratios = _compute_variant_ratios(THESIS_VARIANT, predictions, items)
    for beta, ranked in scorer.rankings.items():
        if beta is not None:
            for metric in list_task_metrics("hypernym"):
                name = add_variant(metric.name, get_beta_variant(beta))
                ratios[name] = metric.compute_ratio(
                    items, replace(predictions, hypernym_ids=ranked)
                )
    return ratios


def compute_hierarchy_metrics(
    geometry: Geometry, embeddings: Tensor, pairs: HierarchyPairs, training_prototypes: Tensor
) -> Metrics:
    """`embeddings` are those of the split's rows."""
    if not isinstance(geometry, RegionGeometry):
        return {}
    indices = torch.as_tensor(pairs.sense_indices, device=embeddings.device)
    prototypes = geometry.compute_prototypes(embeddings, indices, pairs.sense_count)
    prototypes = torch.cat([prototypes, training_prototypes])

    def compute_containments(index_pairs: Array) -> list[Tensor]:
        rows = prototypes, index_pairs[:, 0], prototypes, index_pairs[:, 1]
        batches = map_row_pairs(geometry.compute_log_containment, *rows)
        return [torch.cat(direction).exp() for direction in zip(*batches, strict=True)]

    forward, backward = compute_containments(pairs.hypernym_pairs)
    non_hypernym, _ = compute_containments(pairs.non_hypernym_pairs)
    sibling, _ = compute_containments(pairs.sibling_pairs)
    containments = PairContainments(
        hypernym=forward, reversed=backward, non_hypernym=non_hypernym, sibling=sibling
    )
    return {
        name: value
        for name, metric in METRICS.items()
        if isinstance(metric, HierarchyMetric)
        and (value := metric.compute_value(containments)) is not None
    }
