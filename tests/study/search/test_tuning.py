import math

import numpy as np
import pytest

from core.evaluation.registry import AVERAGE_PRECISION, FALSE_CONTAINMENT, HIERARCHY_SCORE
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


def test_noise_alone_seldom_gives_a_level_its_own_rates():
    rng = np.random.default_rng(0)

    def compute_metrics(params):
        return {HIERARCHY_SCORE: 0.7 - params["box_dim"] / 1000 + rng.normal(0, 0.03)}

    designs = [simulate_design(SPACE, compute_metrics)[0] for _ in range(60)]
    assert sum(len(design.selected) > 1 for design in designs) <= 7  # 3 are expected.


@pytest.mark.parametrize(
    "search",
    [
        {"negative_weight": {"low": 2, "high": 16, "log": True}},
        {"lr": {"low": 0.003, "high": 0.0121, "log": True}},
        {
            "gumbel_beta": {"low": 0.1, "high": 1, "log": True},
            "cone_aperture": {"low": 0.01, "high": 1, "log": True},
        },
    ],
)
def test_the_candidates_are_distinct_for_every_level(search):
    models = {"model": ["protobox", "cones"]}
    space = load_space({"trials": 48, "factors": "model", "search": models | search})
    design, _ = simulate_design(space, lambda params: {AVERAGE_PRECISION: 0.5})
    for name in search:
        values = np.sort([block.candidate[name] for block in design.tuning if not block.fold_index])
        assert len(values) == 4 and (values[1:] / values[:-1]).min() > 1.05


def test_candidates_do_not_differ_only_in_an_inactive_setting():
    search = {"n_s": [1, 2], "strategy": ["S_r", "S_n"]}
    search |= {"n_c": {"values": [32, 64, 128, 256], "when": {"strategy": "S_r"}}}
    space = load_space({"trials": 96, "factors": "n_s", "search": search})
    design, _ = simulate_design(space, lambda params: {HIERARCHY_SCORE: 0.5})
    runs = [str(params) for _, params in design.list_tuning_runs(space)]
    assert len(set(runs)) == len(runs) == 5 * 4
