import csv
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from core.evaluation.evaluator import add_prefix, compute_dev_ratios
from core.evaluation.intervals import compute_values
from core.training.trainer import Trainer
from tests.support.toy_data import replace_dataset_fields


@pytest.mark.parametrize("rule", ["blend", "discourse", "thesis"])
def test_the_test_metrics_are_those_of_predict(prepare_run, corpus_with_documents, rule):
    trainer = Trainer(*prepare_run(rule=rule, train=corpus_with_documents))
    result, items = trainer.run_to_completion(), trainer.builder.build_items("test")
    predictions = result.model.predict(trainer.builder.build_queries(items.rows))
    predictions = replace(
        predictions, hypernym_ids=predictions.hypernym_ids[items.is_hypernym_item]
    )
    expected = add_prefix("test", compute_values(compute_dev_ratios(items, predictions)))
    assert len(expected) > 5 and expected.items() <= result.test.metrics.items()


@pytest.mark.parametrize("refit", [False, True])
def test_nothing_about_a_test_sense_reaches_the_model_or_its_predictions(
    prepare_run, toy_settings, corpus_with_documents, tmp_path, refit
):
    """The glosses, parents and labels of the test senses are changed."""
    prepare_run = partial(prepare_run, glosses=True, refit=refit, train=corpus_with_documents)
    settings, inputs = prepare_run(learn_novelty=True, rule="discourse")
    dataset = inputs.dataset
    test_rows = dataset.get_rows("test")
    unseen_ids = set(dataset.sense_ids) - set(dataset.sense_ids[dataset.get_rows("train", "dev")])
    unseen = {dataset.taxonomy.names[sense] for sense in unseen_ids}
    with Path(toy_settings["taxonomy"]).open() as file:
        edges = list(csv.reader(file))
    leaves = unseen - {parent for _, parent, _ in edges}
    assert leaves
    with (tmp_path / "taxonomy.csv").open("w") as file:
        csv.writer(file).writerows(
            [edge[0], "equipment", "secret"] if edge[0] in leaves else edge for edge in edges
        )
    _, changed = prepare_run(taxonomy=str(tmp_path / "taxonomy.csv"))
    assert changed.dataset.taxonomy != dataset.taxonomy
    sense_ids = changed.dataset.sense_ids.copy()
    sense_ids[test_rows] = np.roll(sense_ids[test_rows], 7)
    wordnet_keys = {lemma: dict.fromkeys(unseen, "key") for lemma in dataset.lemmas}
    changed = replace_dataset_fields(changed, sense_ids=sense_ids, wordnet_keys=wordnet_keys)

    def train_and_predict(run_inputs):
        trainer = Trainer(settings, run_inputs)
        model = trainer.run_to_completion().model
        predictions = model.predict(trainer.builder.build_queries(test_rows))
        # The record of the whole taxonomy, which no prediction reads, does differ.
        model = replace(model, provenance=replace(model.provenance, packed_taxonomy=np.zeros(0)))
        return model.to_archive().to_bytes(), vars(predictions)

    np.testing.assert_equal(train_and_predict(changed), train_and_predict(inputs))
