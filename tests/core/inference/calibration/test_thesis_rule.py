from types import SimpleNamespace

import numpy as np
import pytest

from core.data.taxonomy import build_incidence_matrix
from core.inference.calibration.labels import GoldLabels
from core.inference.calibration.thesis_rule import fit_thesis_rule
from core.inference.candidates import SenseCandidates


def create_scorer(lemmas):
    sense_ids = np.array([0, 1, 0, 1, 2])
    senses = SenseCandidates(
        query_indices=np.arange(3),
        lengths=np.array([2, 2, 1]),
        sense_ids=sense_ids,
        entry_ids=sense_ids,
    )
    return SimpleNamespace(
        batch=SimpleNamespace(
            senses=senses,
            inventory=SimpleNamespace(has_new_senses=True),
            hypernyms=SimpleNamespace(query_indices=[0]),
            queries=SimpleNamespace(lemmas=lemmas),
        ),
        similarities=np.array([0.2, 0.9, 0.4, 0.1, 0.7]),
        rankings={0.5: np.array([[0, 1]]), 0.7: np.array([[1, 0]])},
    )


def test_a_threshold_is_the_lemmas_mean_gold_similarity_or_else_the_mean_over_lemmas():
    labels = GoldLabels(
        senses=build_incidence_matrix([[0], [0], [2]], 3),
        is_new=None,
        hypernyms=build_incidence_matrix([[1]], 3),
    )
    rule = fit_thesis_rule(create_scorer(["a", "a", "b"]), labels, np.ones(3, bool))
    assert rule.lemma_thresholds == pytest.approx({"a": 0.3, "b": 0.7})
    assert (rule.default_threshold, rule.beta) == pytest.approx((0.5, 0.7))
    predictions = rule.predict(create_scorer(["b", "other", "a"]))
    assert predictions.is_new.tolist() == [False, True, False]
    assert predictions.sense_ids.tolist() == [1, 0, 2]
