from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from core.config.settings import Settings
from core.data.inventory import Inventory, TrainingSet
from core.inference.features import novelty
from core.inference.features.protocol import TrainingExamples
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer
from tests.support.toy_data import replace_dataset_fields

ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(-1, 2)), min_size=1)


def get_weights(trainer):
    return trainer.builder.build_model().extractor.states["novelty"]["weights"]


@given(ROWS)
def test_each_example_is_labelled_without_its_document(rows):
    lemma_ids, sense_ids, document_ids = np.array(rows).T
    pairs, entry_ids, counts = np.unique(
        np.column_stack([lemma_ids, sense_ids]), return_inverse=True, return_counts=True, axis=0
    )
    inventory = Inventory(None, [], np.column_stack([pairs, counts]))
    training = TrainingSet(inventory, np.arange(len(rows)), sense_ids, entry_ids, document_ids)
    expected = []
    for i, (lemma, sense, document) in enumerate(rows):
        is_held_out = (document_ids == document) if document >= 0 else np.arange(len(rows)) == i
        remaining = sense_ids[(lemma_ids == lemma) & ~is_held_out]
        if len(remaining):
            repeat_count = (is_held_out & (entry_ids == entry_ids[i])).sum()
            expected.append((i, sense not in remaining, len(remaining), repeat_count))
    assert list(zip(*novelty.compute_holdout_labels(training), strict=True)) == expected
    examples = TrainingExamples(
        prototype_set=training,
        full_set=training,
        contexts=[],
        unit_vectors=torch.eye(len(rows)),
        sense_vectors=None,
    )
    assert novelty.NoveltyFeatures().fit_state(examples)["weights"].isfinite().all()


def test_the_weights_are_a_regression_on_the_sample_with_labels_from_all_examples():
    settings = Settings(model="bert_nn", learn_novelty=True, prototype_examples=1)
    trainer = Trainer(settings, create_frozen_inputs(400, 3000, 16))
    builder = trainer.builder
    labels = novelty.compute_holdout_labels(builder.full_set)
    is_sampled = np.isin(labels.rows, builder.prototype_set.rows)
    rows, is_new, remaining_counts, repeat_counts = (column[is_sampled] for column in labels)
    assert 0 < is_new.mean() < 1
    vectors = builder.build_model().extractor.sense_vectors.to_unit_vectors(
        builder.encode_rows(rows)
    )
    covariates = np.column_stack([np.ones(len(rows)), np.log(remaining_counts)])
    x = np.column_stack([vectors.cpu(), novelty.COVARIATE_SCALE * covariates])
    reference = LogisticRegression(
        C=1 / novelty.L2_PENALTY, fit_intercept=False, tol=1e-8, max_iter=1000
    )
    reference.fit(x, is_new, repeat_counts**-0.5)
    np.testing.assert_allclose(get_weights(trainer).cpu(), reference.coef_[0, :16], atol=0.005)


def test_it_helps_if_rare_senses_have_similar_vectors():
    inputs = create_frozen_inputs(3000, 12_000, 4)
    sense_ids = inputs.dataset.sense_ids
    vectors = np.random.default_rng(0).standard_normal((len(sense_ids), 16)).astype(np.float16)
    vectors[:, 0] += 3 * (np.bincount(sense_ids)[sense_ids] == 1)
    inputs = replace(inputs, vectors=vectors)
    without, with_novelty = (
        Trainer(Settings(model="bert_nn", learn_novelty=is_enabled), inputs)
        .run_to_completion()
        .test
        for is_enabled in (False, True)
    )
    assert with_novelty.metrics["test/new_sense/f1"] > without.metrics["test/new_sense/f1"] + 0.1


def test_documents_are_used_only_under_the_discourse_rule():
    inputs = create_frozen_inputs(150, 3000, 8)
    regrouped = replace_dataset_fields(inputs, document_ids=inputs.dataset.sense_ids % 9)
    for rule, is_unchanged in (("blend", True), ("discourse", False)):
        settings = Settings(model="bert_nn", learn_novelty=True, rule=rule)
        first, second = (get_weights(Trainer(settings, x)) for x in (inputs, regrouped))
        assert torch.equal(first, second) == is_unchanged
