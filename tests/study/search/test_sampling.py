import math
from statistics import median

import pytest

from core.evaluation.registry import HIERARCHY_SCORE
from study.search.ranking import find_winner
from tests.support.simulation import simulate_study

LR_RANGE = {"low": 1e-5, "high": 1, "log": True}


def test_a_small_grid_is_exhausted_without_repeats(tmp_path):
    search = {"box_dim": [2, 4, 8], "n_c": [8, 16, 32], "strategy": ["S_r", "S_n"]}
    trials = simulate_study(
        tmp_path, search, lambda p: (p["box_dim"] / 8, 0), trials=40
    ).list_trials()
    assert len({trial.label for trial in trials}) == len(trials) == 18


def test_settings_that_do_not_apply_make_no_second_trial(tmp_path):
    search = {"hidden": [0, 8], "dropout": [0.1, 0.2], "encoder_lr": [1e-5, 1e-4]}
    assert len(simulate_study(tmp_path, search, lambda p: (0.5, 0), trials=8).list_trials()) == 3


@pytest.mark.slow
def test_the_search_starts_from_the_designs_results(tmp_path):
    def evaluate_params(params):
        return 0.9 - 0.1 * abs(math.log2(params["box_dim"] / 16)), 0

    search = {"box_dim": [2, 4, 8, 16, 32, 128], "lr": LR_RANGE}
    repository = simulate_study(tmp_path, search, evaluate_params, trials=48, factors=["box_dim"])
    proposals = [t.params["box_dim"] for t in repository.list_trials() if t.phase == "search"]
    assert len(proposals) == 12 and proposals[0] == 16 and proposals.count(16) >= 6


def test_the_search_respects_the_constraint(tmp_path):
    def evaluate_params(params):
        """The score rises with lr, and false containment reaches its limit at 1e-3."""
        exponent = math.log10(params["lr"]) + 5
        return exponent / 5, 0.025 * exponent

    repository = simulate_study(tmp_path, {"lr": LR_RANGE}, evaluate_params, trials=30, prune=False)
    trials = repository.list_trials()
    assert 3e-4 < find_winner(trials).trial.params["lr"] <= 1e-3
    assert (
        max(trial.metrics[HIERARCHY_SCORE] for trial in trials)
        > find_winner(trials).metrics[HIERARCHY_SCORE]
    )
    assert 1e-4 < median(trial.params["lr"] for trial in trials[15:]) < 1e-2
