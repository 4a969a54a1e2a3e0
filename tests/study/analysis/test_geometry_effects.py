"""A simulated study of `geometries`, in which only the number of parameters matters."""

import math

import numpy as np

from core.evaluation.registry import AVERAGE_PRECISION, HIERARCHY_SCORE, PARAMETER_COUNT
from study.analysis.effect_findings import describe_effects
from study.analysis.effects import analyze_blocks
from study.spaces.space_file import find_space_file, load_space
from tests.support.simulation import simulate_design

SPACE = load_space(find_space_file("geometries"))


def simulate_study(compute_precision, cone_score_gain=0):
    rng = np.random.default_rng(0)

    def compute_metrics(params):
        is_cone = params["model"] == "cones"
        count = params["box_dim"] * (1 if is_cone else 2)
        return {
            AVERAGE_PRECISION: compute_precision(params, count) + rng.normal(0, 0.005),
            HIERARCHY_SCORE: 0.5 + cone_score_gain * is_cone + rng.normal(0, 0.005),
            PARAMETER_COUNT: count,
        }

    return simulate_design(SPACE, compute_metrics)


def test_a_gap_at_equal_dimensions_vanishes_at_equal_parameters():
    _, blocks = simulate_study(lambda params, count: 0.5 + 0.1 * math.log(count), 0.3)
    analysis = analyze_blocks(SPACE, blocks)
    effects = [*analysis.effects, *analysis.list_geometry_effects()]
    outcomes = {
        e.setting: e.outcome for e in effects if (e.level, e.metric) == ("cones", AVERAGE_PRECISION)
    }
    assert outcomes == {
        "model": "worse",
        **{f"box_dim {size}": "worse" for size in (4, 8, 16)},
        **{f"parameters per sense {count}": "tied" for count in (8, 16)},
    }
    on_score = {e.outcome for e in effects if (e.level, e.metric) == ("cones", HIERARCHY_SCORE)}
    assert on_score == {"unknown"}
    assert any("at parameters per sense 16" in text for text in describe_effects(SPACE, analysis))


def test_each_geometry_has_equal_tuning_and_its_own_result():
    def compute_precision(params, count):
        best_rate = 1e-3 if params["model"] == "cones" else 1e-2
        return 0.04 * params["box_dim"] - 0.1 * abs(math.log(params["lr"] / best_rate))

    design, blocks = simulate_study(compute_precision)
    tuning_values, selected_rates = {}, {}
    for _, params in design.list_tuning_runs(SPACE):
        (name,) = params.keys() - {"model", "box_dim", "lr", "seed", "dev_fold"}
        ratio = round(params[name] / SPACE.fixed[name], 1)
        tuning_values.setdefault(params["model"], []).append((params["lr"], ratio))
    for trial in (trial for block in blocks for trial in block):
        selected_rates.setdefault(trial.params["model"], set()).add(trial.params["lr"])
    # Each Sobol point moves the temperatures in other directions, but all try the same values.
    for column in range(2):
        cones, boxes, gaussians = (
            sorted(row[column] for row in tuning_values[model])
            for model in ("cones", "protobox", "gaussians")
        )
        assert cones == boxes == gaussians
    assert max(selected_rates["cones"]) < min(selected_rates["protobox"])
