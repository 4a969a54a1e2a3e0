"""Changing held-out labels changes no prediction, from the files to what the metrics are given."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.config.settings import Settings
from core.evaluation import evaluator
from core.evaluation.cross_fitting import assign_folds, predict_out_of_fold
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer
from tests.support.toy_data import read_kitchen_rows, replace_dataset_fields, write_rows

HEADER = "text,word,sense,document"
ROWS = read_kitchen_rows()
SENSES = sorted({sense for *_, sense in ROWS})
TEST_WORDS = ["apples", "dish", "dishes", "dish", "peppers", "pepper", "yurt", "soup", "tea"] * 2


def record_test_predictions(run):
    """Return, by instance id, the predictions and WSD features that the test metrics get."""
    recorded = {}

    def record_arguments(model, scorer, items, *_):
        predictions, senses = model.decision_rule.predict(scorer), scorer.batch.senses
        features = np.array([*scorer.features["wsd"].columns.values()])
        for index, name in enumerate(items.instance_ids):
            own_features = features[:, senses.candidate_queries == index].ravel()
            recorded[name] = [
                predictions.sense_ids[index],
                predictions.is_new[index],
                *own_features,
            ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluator, "evaluate_test", record_arguments)
        Trainer(*run).run_to_completion()
    return recorded


@pytest.mark.parametrize("refit", [False, True])
@settings(max_examples=6)
@given(labels=st.lists(st.sampled_from(SENSES), min_size=17, max_size=17))
def test_changing_test_labels_changes_no_prediction(prepare_run, tmp_path, refit, labels):
    """A new label may be known, new or outside the root. The table has no lemmas."""
    train = write_rows(
        tmp_path / "train.csv", HEADER, [[*row, f"d{n % 9}"] for n, row in enumerate(ROWS)]
    )

    def predict_with_labels(senses):
        rows = [
            [f"Item {n} is the {word} here.", word, sense, f"test{n % 2}"]
            for n, (word, sense) in enumerate(zip(TEST_WORDS, senses, strict=True))
        ]
        test = write_rows(tmp_path / "test.csv", HEADER, rows)
        options = {"rule": "discourse", "root": "food", "glosses": True, "epochs": 1}
        return record_test_predictions(prepare_run(train=train, test=test, refit=refit, **options))

    expected, actual = predict_with_labels(["apple"] * 18), predict_with_labels(["tea", *labels])
    assert len(actual) >= 16  # A word that training lacks is omitted if it is outside the root.
    for name, values in actual.items():
        assert values == pytest.approx(expected[name], abs=1e-3), name


@pytest.mark.parametrize("rule", ["blend", "thesis"])
@settings(max_examples=4)
@given(fold=st.integers(0, 3), seed=st.integers(0, 100))
def test_a_dev_folds_labels_change_only_the_other_folds_predictions(rule, fold, seed):
    inputs = create_frozen_inputs(400, 4000, 8)
    options = Settings(rule=rule, model="bert_nn")

    def predict_dev(run_inputs):
        trainer = Trainer(options, run_inputs)
        items = trainer.dev_items
        predictions = predict_out_of_fold(
            evaluator.fit_selected_rule, trainer.evaluate_dev()[0], items
        )
        return items, np.column_stack([predictions.sense_ids, predictions.is_new])

    items, expected = predict_dev(inputs)
    is_in_fold, sense_ids = assign_folds(items) == fold, inputs.dataset.sense_ids.copy()
    rows = items.rows[is_in_fold]
    documents = inputs.dataset.document_ids
    assert not set(documents[rows]) & set(documents[items.rows[~is_in_fold]])
    sense_ids[rows] = np.random.default_rng(seed).permutation(sense_ids[rows])
    _, actual = predict_dev(replace_dataset_fields(inputs, sense_ids=sense_ids))
    assert (actual[is_in_fold] == expected[is_in_fold]).all()
    assert (actual[~is_in_fold] != expected[~is_in_fold]).any()
