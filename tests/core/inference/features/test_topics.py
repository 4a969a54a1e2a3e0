from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from core.config.settings import Settings
from core.inference.calibration.conditional_logit import compute_logits
from core.inference.features.topics import HALF_RELIABILITY_COUNT, compute_document_topics
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer
from tests.support.toy_data import replace_dataset_fields


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 2)), max_size=20))
def test_a_topic_depends_only_on_its_own_document(rows):
    lemma_ids, document_ids = np.array(rows, int).reshape(-1, 2).T
    vectors = F.normalize(torch.randn(len(rows), 4, generator=torch.Generator().manual_seed(0)))
    topics, reliability = compute_document_topics(vectors, lemma_ids, document_ids)
    assert topics.shape == vectors.shape
    for i, document in enumerate(document_ids):
        group = np.flatnonzero(document_ids == document) if document >= 0 else [i]
        total = sum(vectors[j] / (lemma_ids[group] == lemma_ids[j]).sum() ** 0.5 for j in group)
        assert reliability[i] == (len(group) - 1) / (len(group) - 1 + HALF_RELIABILITY_COUNT)
        torch.testing.assert_close(topics[i], (reliability[i] * total / total.norm()).float())


def create_topical_inputs():
    """Each sense has one of eight topics, and each topic has ten documents per split."""
    inputs = create_frozen_inputs(1500, 6000, 16)
    topic_ids = inputs.dataset.sense_ids % 8
    vectors = np.random.default_rng(0).standard_normal((6000, 16)) + np.eye(16)[topic_ids]
    document_ids = (inputs.dataset.subset_ids * 8 + topic_ids) * 10 + np.arange(6000) % 10
    inputs = replace_dataset_fields(inputs, document_ids=document_ids)
    return replace(inputs, vectors=vectors.astype(np.float16))


def create_trainer(inputs, topics=True):
    return Trainer(Settings(model="bert_nn", rule="discourse", topics=topics), inputs)


def test_it_helps_if_senses_have_topics():
    without, with_topics = (
        create_trainer(create_topical_inputs(), topics).run_to_completion().test.metrics
        for topics in (False, True)
    )
    for metric in ("test/wsd/accuracy", "test/new_sense/f1"):
        assert with_topics[metric] > without[metric] + 0.01


def test_a_query_without_a_document_is_not_treated_as_off_topic():
    trainer = create_trainer(create_topical_inputs())
    model = trainer.run_to_completion().model
    weights = {k: v for k, v in model.get_calibration().blend.new_sense.items() if "topic" in k}
    queries = trainer.builder.build_queries(trainer.dev_items.rows)

    def compute_topic_logits(document_ids):
        changed = replace(queries, document_ids=document_ids)
        scorer = model.score_candidates(model.extractor.extract_features(changed, np.arange(0)))
        return compute_logits(scorer.features["new_sense"].columns, weights)

    logits = compute_topic_logits(queries.document_ids)
    assert logits.std() > 0.1 and abs(logits.mean()) < 1e-4
    assert not compute_topic_logits(np.full_like(queries.document_ids, -1)).any()


@pytest.mark.parametrize("training_documents", ["none", "shared with dev"])
def test_topics_that_dev_cannot_calibrate_are_ignored(training_documents):
    inputs = create_topical_inputs()
    document_ids = inputs.dataset.sense_ids % 8
    if training_documents == "none":
        document_ids[inputs.dataset.get_rows("train")] = -1
    inputs = replace_dataset_fields(inputs, document_ids=document_ids)
    without, with_topics = (
        (trainer.run_to_completion().model.get_calibration().blend.new_sense, trainer.history)
        for trainer in (create_trainer(inputs, topics) for topics in (False, True))
    )
    assert with_topics == without
