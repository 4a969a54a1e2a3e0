"""A sample of correct and incorrect predictions, for the report."""

from typing import Any

import numpy as np

from core.evaluation import hypernym, wsd
from core.evaluation.items import EvaluationItems
from core.inference.queries import TaskPredictions

EXAMPLES_PER_OUTCOME = 4


def select_examples(items: EvaluationItems, predictions: TaskPredictions) -> list[dict[str, Any]]:
    """Within each task and outcome, every example has a different lemma."""
    is_new = items.labels.is_new
    outcomes = {
        "wsd": wsd.compute_accuracy(items, predictions),
        "new_sense": (
            predictions.is_new == is_new,
            items.is_new_sense_item & (is_new | predictions.is_new),
        ),
        "hypernym": hypernym.compute_accuracy(items, predictions),
    }
    examples = []
    for task, (scores, is_item) in outcomes.items():
        for is_correct in (True, False):
            indices = np.flatnonzero(is_item & ((scores > 0) == is_correct))
            index_by_lemma = {
                items.possible_lemmas[index]: index
                for index in np.random.default_rng(0).permutation(indices)
            }
            for index in list(index_by_lemma.values())[:EXAMPLES_PER_OUTCOME]:
                example = _describe_example(items, predictions, task, index)
                examples.append({"task": task, "is_correct": is_correct} | example)
    return examples


def _describe_example(
    items: EvaluationItems, predictions: TaskPredictions, task: str, index: int
) -> dict[str, Any]:
    dataset, graph, row = items.dataset, items.inventory.graph, items.rows[index]
    _, gold_senses = dataset.get_labels(items.rows[[index]])
    gold = " or ".join(dataset.taxonomy.format_sense(sense) for sense in gold_senses)
    if task == "wsd":
        prediction = graph.format_sense(predictions.sense_ids[index])
    elif task == "new_sense":
        prediction = "new" if predictions.is_new[index] else "known"
        gold = f"{'new' if items.labels.is_new[index] else 'known'} ({gold})"
    else:
        hypernym_index = items.is_hypernym_item[:index].sum()
        prediction = graph.format_sense(predictions.hypernym_ids[hypernym_index, 0])
        gold_ids = items.labels.hypernyms[[hypernym_index]].indices
        gold = f"{', '.join(map(graph.format_sense, gold_ids))} (above {gold})"
    text_id, start, end = dataset.spans[row]
    text = dataset.texts[text_id]
    sentence = [text[:start], text[start:end], text[end:]]
    return {"sentence": sentence, "prediction": prediction, "gold": gold}
