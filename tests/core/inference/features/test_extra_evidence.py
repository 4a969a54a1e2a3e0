import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from core.data.inventory import TrainingSet
from core.inference.feature_extractor import FeatureExtractor
from core.inference.features.extra_evidence import RIDGE_PENALTY


@pytest.mark.parametrize("width", [4, 300])
def test_a_lemmas_classifier_is_a_ridge_regression_on_examples_and_glosses(prepare_run, width):
    settings, inputs = prepare_run(glosses=True, word_traits=False)
    training = TrainingSet.from_dataset(inputs.dataset, ("train",), with_glosses=True)
    vectors = torch.randn(len(training.rows), width, generator=torch.Generator().manual_seed(0))
    extractor = FeatureExtractor.from_examples(settings, training, training, [], vectors)
    inventory = training.inventory
    entries = np.flatnonzero(inventory.entry_lemma_ids == inventory.sense_counts_by_lemma.argmax())
    senses = inventory.entry_sense_ids[entries]
    is_own_gloss = training.is_gloss & np.isin(training.sense_ids, senses)
    assert len(senses) > 1 and is_own_gloss.any()
    rows = np.isin(training.entry_ids, entries) | is_own_gloss
    x = extractor.sense_vectors.to_unit_vectors(vectors)[rows].numpy()
    reference = Ridge(RIDGE_PENALTY, fit_intercept=False).fit(
        x, training.sense_ids[rows, None] == senses
    )
    actual = extractor.states["extra_evidence"]["ridge_weights"][entries]
    np.testing.assert_allclose(actual, reference.coef_, atol=2e-3)
