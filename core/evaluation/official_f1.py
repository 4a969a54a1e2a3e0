"""The WSD Evaluation Framework's key files and F1, which other papers report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from core.evaluation.metric import Ratio, TaskMetric

if TYPE_CHECKING:
    from core.evaluation.items import EvaluationItems
    from core.inference.queries import TaskPredictions


def get_predicted_keys(items: "EvaluationItems", predictions: "TaskPredictions") -> dict[str, str]:
    """By instance id. A lemma that is not in the inventory backs off to WordNet's first sense."""
    keys, names, dataset = {}, items.inventory.graph.names, items.dataset
    is_instance = np.isin(items.rows, dataset.get_rows("test", "instances"))
    for row, sense in zip(items.rows[is_instance], predictions.sense_ids[is_instance], strict=True):
        if key_by_name := dataset.wordnet_keys.get(dataset.get_form_or_lemma(row)):
            first_key = next(iter(key_by_name.values()))
            key = first_key if sense < 0 else key_by_name.get(names[sense], first_key)
            keys[dataset.instance_ids[row]] = key
    return keys


def format_key_file(keys: Mapping[str, str]) -> str:
    return "".join(f"{instance_id} {key}\n" for instance_id, key in sorted(keys.items()))


def score_keys(
    instance_ids: Sequence[str], predicted: Mapping[str, str], gold: Mapping[str, list[str]]
) -> Ratio:
    """F1 = 2 × correct / (predicted + gold instances). Any of the gold keys is correct."""
    numerators = [2 * (predicted.get(key) in gold.get(key, ())) for key in instance_ids]
    denominators = [(key in gold) + (key in predicted) for key in instance_ids]
    return np.array(numerators), np.array(denominators)


def compute_official_f1(items: "EvaluationItems", predictions: "TaskPredictions") -> Ratio:
    """SemCor has no gold keys here: WordNet's first senses, the back-off, were counted on it."""
    predicted = get_predicted_keys(items, predictions) if items.dataset.gold_keys else {}
    return score_keys(items.instance_ids, predicted, items.dataset.gold_keys)


METRICS = (
    TaskMetric(
        name="wsd/official_f1",
        direction="maximize",
        item_kind="examples",
        is_test_only=True,
        compute_ratio=compute_official_f1,
    ),
)
