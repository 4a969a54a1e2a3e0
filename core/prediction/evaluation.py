"""Scoring an exported model on a labelled set, by the code that tests a run."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch import Tensor

from core.data.dataset import Dataset
from core.evaluation.evaluator import evaluate_test
from core.evaluation.items import EvaluationItems
from core.evaluation.metric import Metrics
from core.evaluation.pairs import HierarchyPairs
from core.inference.model import SenseModel
from core.inference.queries import Queries
from core.prediction.results import build_predictions
from core.prediction.targets import Target
from core.utils.arrays import Array


@dataclass(frozen=True)
class EvaluationResult:
    metrics: Metrics
    """By name without a split, such as wsd/accuracy."""
    intervals: dict[str, list[float]]
    skipped: dict[str, int]
    """Rows, by reason."""
    predictions: list[dict[str, Any]]
    """Each item's Prediction, with its `id`, `gold_senses`, `gold_is_new` and `gold_hypernyms`."""


def evaluate_dataset(
    model: SenseModel, dataset: Dataset, encode_targets: Callable[[list[Target]], Tensor]
) -> EvaluationResult:
    inventory = model.inventory
    items = EvaluationItems.from_dataset(dataset, inventory, "test", model.settings.uses_documents)

    def list_targets(rows: Array) -> list[Target]:
        lemmas, spans = (
            dataset.list_lemmas(rows, inventory.id_by_lemma),
            dataset.spans[rows].tolist(),
        )
        return [
            Target(dataset.texts[text_id], start, end, own_lemmas, dataset.locations[row])
            for row, own_lemmas, (text_id, start, end) in zip(rows, lemmas, spans, strict=True)
        ]

    queries = Queries.from_dataset(
        dataset, items.rows, inventory, lambda rows: encode_targets(list_targets(rows))
    )
    scorer = model.score_queries(queries, np.flatnonzero(items.is_hypernym_item))
    pairs = HierarchyPairs.from_dataset(dataset, inventory, "test")
    result = evaluate_test(model, scorer, items, pairs, baseline={})
    targets = list_targets(items.rows)
    if inventory.kind == "terms":
        names = list_targets(dataset.find_name_rows(items.rows))
        targets = [t._replace(end=name.end) for t, name in zip(targets, names, strict=True)]
    predictions = build_predictions(model, targets, scorer)
    return EvaluationResult(
        metrics={k.removeprefix("test/"): value for k, value in result.metrics.items()},
        intervals={k.removeprefix("test/"): value for k, value in result.intervals.items()},
        skipped=dataset.skipped_counts["test"],
        predictions=[
            gold | asdict(predictions[index]) for index, gold in _list_gold(items).items()
        ],
    )


def _list_gold(items: EvaluationItems) -> dict[int, dict[str, Any]]:
    """By the index of each labelled row."""
    dataset, names, gold = items.dataset, items.inventory.graph.names, {}
    senses: dict[int, list[str]] = {}
    for row, sense in zip(*dataset.get_labels(items.rows[items.is_labelled]), strict=True):
        senses.setdefault(row, []).append(dataset.taxonomy.names[sense])
    hypernyms = iter(items.labels.hypernyms.tolil().rows)
    for index in np.flatnonzero(items.is_labelled).tolist():
        row, is_hypernym_item = items.rows[index], items.is_hypernym_item[index]
        gold[index] = {
            "id": dataset.instance_ids[row],
            "gold_senses": senses[row],
            "gold_is_new": bool(items.labels.is_new[index] or is_hypernym_item),
            "gold_hypernyms": [names[h] for h in next(hypernyms)] if is_hypernym_item else [],
        }
    return gold
