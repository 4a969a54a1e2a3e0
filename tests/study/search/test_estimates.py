import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from core.evaluation.registry import HIERARCHY_SCORE
from study.search import estimates
from study.search.estimates import Estimates
from study.search.gaussian_process import GaussianProcess
from study.search.ranking import find_winner
from study.spaces.space_file import load_space
from tests.support.simulation import create_trial

SPACE = load_space({"search": {"box_dim": [32, 2, 8, 4, 16], "dropout": {"low": 0.0, "high": 0.9}}})


def create_trials(runs):
    """Each run is its params and its score."""
    trials = [create_trial(SPACE, params, {HIERARCHY_SCORE: score}) for params, score in runs]
    for number, trial in enumerate(trials):
        trial.optuna_trial.number = number
    return trials


def test_the_posterior_is_scikit_learns_for_the_same_parameters():
    rng = np.random.default_rng(0)
    points, queries, values = rng.random((30, 2)), rng.random((5, 2)), rng.normal(size=30)
    model = GaussianProcess(points, np.zeros(2, bool), np.zeros((30, 1)), values)
    vars(model)["_parameters"] = np.array([4, 0.25, 1.5, 0, 0, 0.3])
    kernel = 1.5 * Matern([0.5, 2], nu=2.5)
    reference = GaussianProcessRegressor(kernel, alpha=0.3, optimizer=None, normalize_y=True)
    means, covariance = reference.fit(points, values).predict(queries, return_cov=True)
    np.testing.assert_allclose(model.predict_means(queries), means)
    np.testing.assert_allclose(model.predict_covariance(queries), covariance)


def test_the_noise_and_the_groups_effects_are_recovered():
    rng = np.random.default_rng(0)
    points, groups, offsets = rng.random((150, 2)), rng.integers(3, size=(150, 1)), [-1, 0.2, 0.8]
    truth = np.sin(4 * points[:, 0])
    values = truth + np.take(offsets, groups[:, 0]) + rng.normal(0, 0.2, 150)
    model = GaussianProcess(points, np.zeros(2, bool), groups, values)
    assert model.predict_group_offsets(np.arange(3)[:, None]) == pytest.approx(offsets, abs=0.1)
    assert np.std(model.predict_means(points) - truth) < 0.07
    assert model._parameters[-1] ** 0.5 * values.std() == pytest.approx(0.2, abs=0.03)


def test_one_lucky_run_does_not_win():
    rng = np.random.default_rng(0)
    runs = [
        ({"box_dim": 8, "dropout": x}, 0.8 - (x - 0.2) ** 2 / 4 + rng.normal(0, 0.02))
        for x in np.linspace(0, 0.9, 40).tolist()
    ]
    runs[25] = runs[25][0], max(score for _, score in runs) + 0.005
    assert find_winner(create_trials(runs)).trial.params["dropout"] < 0.35


def test_listed_numbers_are_ordered_whatever_the_lists_order():
    runs = [({"box_dim": d, "dropout": i / 10}, d / 40) for d in (2, 4, 32) for i in range(4)]
    configurations = [{"box_dim": d, "dropout": 0.1} for d in (4, 8, 16, 32)]
    values = Estimates(create_trials(runs)).estimate_objectives(configurations)[:, 0]
    assert (np.diff(values) > 0.05).all()


def test_a_large_study_is_modeled_by_a_sample_with_its_latest_runs(monkeypatch):
    monkeypatch.setattr(estimates, "MAX_MODELED_RUN_COUNT", 20)
    trials = create_trials([({"box_dim": 8, "dropout": i / 100}, i / 100) for i in range(90)])
    assert find_winner(trials).trial.number == 89
    assert len(Estimates(trials)._models[0].values) == 20
