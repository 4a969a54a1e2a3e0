import math

import numpy as np

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.spaces.space_file import find_space_file, load_space
from tests.support.simulation import simulate_design

SPACE = load_space(find_space_file("small_dims"))


def list_rates(compute_metrics):
    _, blocks = simulate_design(SPACE, compute_metrics)
    trials = [trial for block in blocks for trial in block]
    return {d: {t.params["lr"] for t in trials if t.params["box_dim"] == d} for d in (8, 128)}


def test_a_level_with_another_optimum_gets_its_own_rates():
    rng = np.random.default_rng(0)

    def compute_metrics(params):
        error = math.log(params["lr"] / (7e-4 if params["box_dim"] == 128 else 3e-3))
        score = 0.7 - 0.05 * error**2 + rng.normal(0, 0.003)
        return {HIERARCHY_SCORE: score, FALSE_CONTAINMENT: params["box_dim"] / 3000}

    assert list_rates(compute_metrics) == {8: {0.00173, 0.00416}, 128: {0.000721, 0.00173}}


def test_a_candidate_that_scores_high_but_is_infeasible_is_not_selected():
    def compute_metrics(params):
        return {HIERARCHY_SCORE: 100 * params["lr"], FALSE_CONTAINMENT: 25 * params["lr"]}

    assert list_rates(compute_metrics) == {8: {0.000721, 0.00173}, 128: {0.000721, 0.00173}}
