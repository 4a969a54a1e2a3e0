"""Simulated studies of small_dims, with the effects and the noise that its full factorial has."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.analysis.effect_findings import describe_effects
from study.analysis.effects import BETA_METRIC, analyze_blocks
from study.spaces.space_file import find_space_file, load_space
from tests.support.simulation import simulate_design

SPACE = load_space(find_space_file("small_dims"))
AP, MRR = "dev/hierarchy/average_precision", "dev/hypernym/geometry/mrr"
BY_BOX_DIM = {
    HIERARCHY_SCORE: {2: 0.75, 4: 0.68, 8: 0.70, 16: 0.66, 32: 0.64, 128: 0.60},
    FALSE_CONTAINMENT: {2: 0.105, 4: 0.042, 8: 0.024, 16: 0.025, 32: 0.032, 128: 0.047},
    AP: {2: 0.68, 4: 0.75, 8: 0.80, 16: 0.80, 32: 0.79, 128: 0.68},
    MRR: {2: 0.08, 4: 0.14, 8: 0.18, 16: 0.19, 32: 0.20, 128: 0.19},
}
MRR_BY_N_C = {64: -0.03, 128: -0.01, 256: 0.04}
NOISE = {HIERARCHY_SCORE: 0.029, FALSE_CONTAINMENT: 0.001, AP: 0.022, MRR: 0.019}


def compute_true_metrics(params):
    """`strategy` has no effect. `lr` has one, so that tuning could create false differences."""
    metrics = {name: values[params["box_dim"]] for name, values in BY_BOX_DIM.items()}
    metrics[MRR] += MRR_BY_N_C[params["n_c"]] + 0.01 * math.log(params["lr"] / 3e-3)
    metrics[HIERARCHY_SCORE] -= 0.02 * math.log(params["lr"] / 3e-3) ** 2
    return metrics


def simulate_analysis(seed, compute_metrics=compute_true_metrics, space=SPACE, noise_scale=1):
    """A quarter of the noise's variance is shared by the runs that have the same seed."""
    rng = np.random.default_rng(seed)

    def add_noise(params):
        shared_rng = np.random.default_rng([seed, params.get("seed", 0)])
        return {
            name: value
            + noise_scale
            * NOISE.get(name, 0.02)
            * (rng.normal(0, 0.75**0.5) + shared_rng.normal(0, 0.5))
            for name, value in compute_metrics(params).items()
        }

    _, blocks = simulate_design(space, add_noise)
    return analyze_blocks(space, blocks), [trial for block in blocks for trial in block]


def get_outcomes(analysis, setting, metric=HIERARCHY_SCORE):
    return {effect.level: effect.outcome for effect in analysis.get_effects(setting, metric)}


@pytest.mark.slow
@pytest.mark.parametrize(("seed_count", "study_count"), [(1, 600), (3, 150)])
def test_false_findings_are_rare_and_intervals_cover_the_truth(seed_count, study_count):
    space = replace(SPACE, seed_count=seed_count, trials=SPACE.trials * seed_count)
    counts, is_covered = Counter(), []
    for seed in range(study_count):
        analysis, trials = simulate_analysis(seed, space=space)
        worse = {(e.setting, e.metric, e.level) for e in analysis.effects if e.outcome == "worse"}
        counts["strategy on any metric"] += any(key[0] == "strategy" for key in worse)
        counts["n_c on the score"] += any(key[:2] == ("n_c", HIERARCHY_SCORE) for key in worse)
        counts["found"] += {("box_dim", HIERARCHY_SCORE, 128), ("n_c", MRR, 64)} <= worse
        truths = [(t.params, compute_true_metrics(t.params)) for t in trials]
        for e in analysis.effects:
            if e.setting != "beta" and e.outcome != "infeasible":
                values = [
                    m[e.metric] for p, m in truths if p[e.setting] == e.level and p["box_dim"] > 2
                ]
                is_covered.append(e.ci_low <= np.mean(values) <= e.ci_high)
    rates = {name: count / study_count for name, count in counts.items()}
    print(rates, "coverage", np.mean(is_covered))
    assert rates["strategy on any metric"] <= 0.05 and rates["n_c on the score"] <= 0.05
    assert rates["found"] >= 0.9 and 0.9 <= np.mean(is_covered) <= 0.98


def test_the_findings_state_the_true_effects():
    analysis, _ = simulate_analysis(0, noise_scale=0.1)
    expected = {2: "infeasible", 8: "best"} | dict.fromkeys((4, 16, 32, 128), "worse")
    assert get_outcomes(analysis, "box_dim") == expected
    assert [e.run_count for e in analysis.get_effects("n_c", HIERARCHY_SCORE)] == [10] * 3
    assert analysis.get_effects("box_dim", HIERARCHY_SCORE)[0].mean is None
    box_dim, n_c, strategy, _ = describe_effects(SPACE, analysis)
    assert box_dim.startswith("box_dim: 8 is best on score (0.") and "2 is infeasible" in box_dim
    assert "not the best for the tasks: on geometry hyp. MRR, 32 (" in box_dim
    assert "are tied on score" in n_c and "on geometry hyp. MRR, 256 (" in n_c
    assert "are tied on score" in strategy and "other metrics" not in strategy


def test_an_interaction_and_a_best_level_at_the_edge_are_mentioned():
    def compute_metrics(params):
        is_large = params["box_dim"] > 8
        score = 0.3 + params["n_c"] / 1000 + 0.1 * (is_large == (params["strategy"] == "random"))
        mrr = {0.5: 0.1, 0.7: 0.2, 0.9: 0.3 if is_large else 0.15}
        betas = {f"dev/hypernym/beta_{beta}/mrr": value for beta, value in mrr.items()}
        return {HIERARCHY_SCORE: score, FALSE_CONTAINMENT: 0} | betas

    analysis, _ = simulate_analysis(0, compute_metrics, noise_scale=0.2)
    text = "\n".join(describe_effects(SPACE, analysis))
    assert "is the edge of its range, so a larger value" in text.splitlines()[1]
    assert "the leading strategy is neighbors at 2, 4 and 8; random at 16, 32 and 128." in text
    assert "the leading beta is 0.7 at 2, 4 and 8; 0.9 at 16, 32 and 128." in text
    assert (
        text.count("interact") == 2 and get_outcomes(analysis, "beta", BETA_METRIC)[0.5] == "worse"
    )


@pytest.mark.parametrize(("trials", "noise_scale"), [(6, 1), (72, 10)])
def test_runs_that_cannot_tell_give_unknown(trials, noise_scale):
    space = replace(SPACE, trials=trials, fixed=SPACE.fixed | {"max_false_containment": 1})
    analysis, _ = simulate_analysis(1, space=space, noise_scale=noise_scale)
    assert set(get_outcomes(analysis, "box_dim").values()) == {"unknown"}


def test_two_levels_are_compared_by_the_paired_t_test():
    space = load_space({"trials": 12, "factors": ["n_s"], "search": {"n_s": [1, 2]}})
    analysis, trials = simulate_analysis(0, lambda p: {HIERARCHY_SCORE: p["n_s"] / 10}, space)
    first, second = (
        [t.metrics[HIERARCHY_SCORE] for t in trials if t.params["n_s"] == n] for n in (1, 2)
    )
    low, high = stats.ttest_rel(first, second).confidence_interval(0.96)
    effect = analysis.get_effects("n_s", HIERARCHY_SCORE)[0]
    assert (effect.mean, effect.detectable_difference) == pytest.approx(
        (np.mean(first), (high - low) / 2)
    )


def test_a_level_near_the_limit_is_not_called_infeasible():
    space = load_space({"trials": 8, "factors": ["n_s"], "search": {"n_s": [1, 2]}})

    def compute_metrics(params):
        is_over = params["n_s"] == 2 and "seed" in params
        return {HIERARCHY_SCORE: 0.5, FALSE_CONTAINMENT: 0.052 if is_over else 0.045}

    analysis, _ = simulate_analysis(0, compute_metrics, space, noise_scale=0.1)
    assert not {"infeasible", "best"} & set(get_outcomes(analysis, "n_s").values())


def test_levels_with_different_test_sets_are_not_compared():
    space = load_space({"trials": 8, "factors": ["root"], "search": {"root": ["a", "bb"]}})
    analysis, _ = simulate_analysis(0, lambda p: {HIERARCHY_SCORE: len(p["root"]) / 4}, space)
    assert get_outcomes(analysis, "root") == {"a": "unknown", "bb": "unknown"}


def test_a_factor_that_only_one_model_reads_is_measured_on_that_model():
    search = {"model": ["protobox", "metricwsd"], "n_c": [8, 16]}
    space = load_space({"objective": MRR, "factors": [*search], "search": search})
    analysis, _ = simulate_analysis(0, lambda p: {MRR: p.get("n_c", 30) / 100}, space, 0.1)
    means = [effect.mean for name in search for effect in analysis.get_effects(name, MRR)]
    assert means == pytest.approx([0.12, 0.3, 0.08, 0.16], abs=0.005)
