import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from core.config.settings import Settings
from core.inference import discourse
from core.inference.candidates import Candidates
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer
from core.utils.errors import InputError
from tests.support.toy_data import replace_dataset_fields


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 2)), max_size=20), st.integers(1, 9))
def test_only_nearby_occurrences_of_a_lemma_in_a_document_are_averaged(monkeypatch, rows, radius):
    monkeypatch.setattr(discourse, "WINDOW_RADIUS", radius)
    lemma_ids, document_ids = np.array(rows, int).reshape(-1, 2).T
    vectors = F.normalize(torch.randn(len(rows), 4, generator=torch.Generator().manual_seed(0)))
    queries = np.flatnonzero(lemma_ids >= 0)
    pairs = [(query, sense) for query in queries for sense in range(lemma_ids[query] + 1)]
    sense_ids = np.array([sense for _, sense in pairs])
    candidates = Candidates(
        query_indices=queries, lengths=lemma_ids[queries] + 1, sense_ids=sense_ids
    )
    expected = np.zeros((len(pairs), len(pairs)))
    for row, (i, sense) in enumerate(pairs):
        group = [j for j in queries if j == i or (rows[j] == rows[i] and document_ids[i] >= 0)]
        window = group[max(0, group.index(i) - radius) : group.index(i) + radius + 1]
        weights = (vectors[window] @ vectors[i] / discourse.TEMPERATURE).softmax(0)
        expected[row, [pairs.index((j, sense)) for j in window]] = weights.numpy()
    matrix = discourse.build_smoothing_matrix(candidates, vectors, lemma_ids, document_ids)
    np.testing.assert_allclose(matrix.toarray(), expected, atol=1e-5)


def test_it_helps_if_a_document_has_one_sense():
    inputs = create_frozen_inputs(150, 3000, 8)
    inputs = replace_dataset_fields(inputs, document_ids=inputs.dataset.sense_ids)
    without, with_discourse = (
        Trainer(Settings(model="bert_nn", rule=rule), inputs).run_to_completion().test.metrics
        for rule in ("blend", "discourse")
    )
    assert with_discourse["test/wsd/accuracy"] > without["test/wsd/accuracy"] + 0.02


def test_a_dev_set_without_documents_is_refused(prepare_run):
    with pytest.raises(InputError, match="`document` column"):
        Trainer(*prepare_run(rule="discourse"))
