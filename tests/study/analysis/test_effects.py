"""Simulated studies, each with one kind of case that the analysis must get right."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.analysis.beta_effects import BETA_METRIC
from study.analysis.effect_findings import describe_effects
from study.analysis.effects import analyze_blocks
from study.spaces.space_file import find_space_file, load_space
from tests.support.simulation import simulate_design
from tests.support.toy_data import VOLUME

SPACE = load_space(find_space_file("small_dims"))
AP, MRR = "dev/hierarchy/average_precision", "dev/hypernym/geometry/mrr"
BY_BOX_DIM = {
    HIERARCHY_SCORE: {2: 0.75, 4: 0.68, 8: 0.70, 16: 0.66, 32: 0.64, 128: 0.60},
    FALSE_CONTAINMENT: {2: 0.105, 4: 0.042, 8: 0.024, 16: 0.025, 32: 0.032, 128: 0.047},
    AP: {2: 0.68, 4: 0.75, 8: 0.80, 16: 0.80, 32: 0.79, 128: 0.68},
    MRR: {2: 0.08, 4: 0.14, 8: 0.18, 16: 0.19, 32: 0.20, 128: 0.19},
}
MRR_BY_N_C = {64: -0.03, 128: -0.01, 256: 0.04}


def compute_true_metrics(params):
    metrics = {name: values[params["box_dim"]] for name, values in BY_BOX_DIM.items()}
    return metrics | {MRR: metrics[MRR] + MRR_BY_N_C[params["n_c"]]}


def create_space(search, trials=16, **sections):
    return load_space({"trials": trials, "factors": [*search], "search": search} | sections)


def simulate_analysis(space, compute_metrics, noise=0.005, seed=0):
    """Folds differ by 0.05. `compute_metrics` may return an error's text instead."""
    rng = np.random.default_rng(seed)
    offsets = rng.normal(0, 0.05, 7)

    def add_noise(params):
        if isinstance(metrics := compute_metrics(params), str):
            return metrics
        offset = offsets[params.get("dev_fold", 0)]
        return {
            name: value + (offset + rng.normal(0, noise)) * (name != FALSE_CONTAINMENT)
            for name, value in metrics.items()
        }

    _, blocks = simulate_design(space, add_noise)
    return analyze_blocks(space, blocks), [trial for block in blocks for trial in block]


def get_outcomes(analysis, setting, metric=HIERARCHY_SCORE):
    return {effect.level: effect.outcome for effect in analysis.get_effects(setting, metric)}


def list_contrasts(analysis, setting, metric=HIERARCHY_SCORE):
    return [c for c in analysis.contrasts if (c.setting, c.metric) == (setting, metric)]


def test_the_findings_state_the_true_effects():
    analysis, _ = simulate_analysis(SPACE, compute_true_metrics, noise=0.003)
    expected = {2: "infeasible", 8: "best"} | dict.fromkeys((4, 16, 32, 128), "worse")
    assert get_outcomes(analysis, "box_dim") == expected
    assert [e.run_count for e in analysis.get_effects("n_c", HIERARCHY_SCORE)] == [10] * 3
    assert analysis.get_effects("box_dim", HIERARCHY_SCORE)[0].mean is None
    box_dim, n_c, strategy, _ = describe_effects(SPACE, analysis)
    assert box_dim.startswith("box_dim: 8 (0.") and ") is best on score; " in box_dim
    assert "2 is infeasible" in box_dim and "8 is worse than 32 on geometry hyp. MRR" in box_dim
    assert "are tied on score" in n_c and "64 and 128 are worse than 256 on geometry hyp" in n_c
    assert "are tied on score" in strategy and "other metrics" not in strategy


def test_the_findings_lead_with_a_tie_rather_than_a_narrow_lead():
    scores = {2: 0.5, 4: 0.703, 8: 0.7, 16: 0.7, 32: 0.7, 128: 0.6}
    analysis, _ = simulate_analysis(SPACE, lambda p: {HIERARCHY_SCORE: scores[p["box_dim"]]}, 0.02)
    text = describe_effects(SPACE, analysis)[0]
    assert text.startswith("box_dim: 4 to 32 (") and "best" not in text and "edge" not in text
    assert "are tied on score; 2 (" in text and text.endswith("are worse.")


def test_there_is_a_contrast_for_every_pair_of_levels_and_metric():
    analysis, _ = simulate_analysis(SPACE, compute_true_metrics)
    counts = Counter(contrast.setting for contrast in analysis.contrasts)
    assert [counts[name] for name in ("box_dim", "n_c", "strategy")] == [15 * 4, 3 * 4, 1 * 4]
    by_pair = {(c.level_a, c.level_b): c for c in list_contrasts(analysis, "box_dim")}
    assert by_pair[8, 32].ci_low < -0.06 < by_pair[8, 32].ci_high < 0
    assert by_pair[8, 32].p_value < 0.001 and by_pair[2, 8].difference is None


def test_two_levels_are_compared_by_the_paired_t_test():
    analysis, trials = simulate_analysis(
        create_space({"n_s": [1, 2]}, 12), lambda p: {HIERARCHY_SCORE: p["n_s"] / 100}
    )
    first, second = (
        [t.metrics[HIERARCHY_SCORE] for t in trials if t.params["n_s"] == n] for n in (1, 2)
    )
    test, (contrast,) = stats.ttest_rel(second, first), list_contrasts(analysis, "n_s")
    actual = contrast.ci_low, contrast.ci_high, contrast.p_value
    assert actual == pytest.approx((*test.confidence_interval(), test.pvalue))
    effect = analysis.get_effects("n_s", HIERARCHY_SCORE)[0]
    expected = stats.ttest_1samp(first, 0).confidence_interval()
    assert (effect.ci_low, effect.ci_high) == pytest.approx(expected)


def test_the_method_is_the_one_that_it_states():
    """The reference is an ANOVA table, from statsmodels' formulas."""

    def compute_metrics(params):
        by_fold = np.random.default_rng([params.get("dev_fold", 0), params["n_s"]]).normal(0, 0.01)
        return dict.fromkeys([HIERARCHY_SCORE, AP, MRR], params["n_s"] / 100 + by_fold)

    space = create_space({"n_s": [1, 2, 3], "n_q": [1, 2]}, 30)
    analysis, trials = simulate_analysis(space, compute_metrics)
    p_values = {}
    for metric in (HIERARCHY_SCORE, AP, MRR):
        runs = pd.DataFrame({"y": t.metrics[metric], "f": t.dev_fold} | t.params for t in trials)
        table = anova_lm(ols("y ~ C(f) * C(n_s) + C(n_q)", runs).fit()).loc["C(f):C(n_s)"]
        means, error = runs.groupby("n_s").y.mean(), (2 * table.mean_sq / 10) ** 0.5
        differences = np.array([means[b] - means[a] for a, b in ((1, 2), (1, 3), (2, 3))])
        p_values[metric] = 2 * stats.t.sf(abs(differences) / error, table.df)
    expected = [
        *multipletests(p_values[HIERARCHY_SCORE], method="holm")[1],
        *stats.false_discovery_control([*p_values[AP], *p_values[MRR]]),
    ]
    actual = [c.p_value for metric in p_values for c in list_contrasts(analysis, "n_s", metric)]
    assert actual == pytest.approx(expected)
    assert analysis.method.count(". ") == 1 and "factor-by-fold" in analysis.method


def test_more_seeds_on_the_same_folds_do_not_make_an_effect_of_those_folds_certain():
    def compute_metrics(params):
        gain = (0.08, -0.04)[params.get("dev_fold", 0) % 2]
        return {HIERARCHY_SCORE: 0.5 + gain * (params["n_s"] == 2)}

    analysis, _ = simulate_analysis(create_space({"n_s": [1, 2]}, 140), compute_metrics)
    assert get_outcomes(analysis, "n_s") == {1: "tied", 2: "tied"}


def test_an_interaction_and_a_best_level_at_the_edge_are_mentioned():
    def compute_metrics(params):
        is_large = params["box_dim"] > 8
        score = 0.3 + params["n_c"] / 1000 + 0.05 * (is_large == (params["strategy"] == "random"))
        mrr = {0.5: 0.1, 0.7: 0.2, 0.9: 0.3 if is_large else 0.15}
        betas = {f"dev/hypernym/beta_{beta}/mrr": value for beta, value in mrr.items()}
        return {HIERARCHY_SCORE: score, FALSE_CONTAINMENT: 0} | betas

    analysis, _ = simulate_analysis(SPACE, compute_metrics)
    text = "\n".join(describe_effects(SPACE, analysis))
    assert "is the edge of its range, so a larger value" in text.splitlines()[1]
    assert "the leading strategy is neighbors at 2, 4 and 8; random at 16, 32 and 128." in text
    assert "the leading beta is 0.7 at 2, 4 and 8; 0.9 at 16, 32 and 128." in text
    assert text.count("interact") == 2
    assert get_outcomes(analysis, "beta", BETA_METRIC)[0.5] == "worse"


def test_an_interaction_in_a_2x2x2_design_is_not_lost_in_the_blocks():
    space = create_space({"n_s": [1, 2], "n_q": [1, 2], "hidden": [8, 16]})
    analysis, _ = simulate_analysis(
        space, lambda p: {HIERARCHY_SCORE: (p["n_s"] == p["n_q"]) / 9 + p["hidden"] / 200}
    )
    assert get_outcomes(analysis, "hidden") == {8: "worse", 16: "best"}
    assert [{i.setting, i.other} for i in analysis.interactions] == [{"n_s", "n_q"}]


@pytest.mark.parametrize(("trials", "noise"), [(6, 0.005), (72, 0.3)])
def test_runs_that_cannot_tell_give_unknown(trials, noise):
    space = replace(SPACE, trials=trials, fixed=SPACE.fixed | {"max_false_containment": 1})
    analyses = [simulate_analysis(space, compute_true_metrics, noise, seed)[0] for seed in range(5)]
    outcomes = [set(get_outcomes(analysis, "box_dim").values()) for analysis in analyses]
    assert outcomes.count({"unknown"}) >= 4 and not any("tied" in outcome for outcome in outcomes)


@pytest.mark.parametrize("outcome", ["infeasible", "failed"])
def test_a_factor_is_measured_although_a_level_of_another_is_unusable(outcome):
    def compute_metrics(params):
        if params["n_q"] == 1 and outcome == "failed":
            return "diverged: the loss is not finite in epoch 1"
        return {HIERARCHY_SCORE: params["n_s"] / 10, FALSE_CONTAINMENT: params["n_q"] == 1}

    space = create_space({"n_s": [1, 2], "n_q": [1, 2]}, 20)
    analysis, _ = simulate_analysis(space, compute_metrics)
    assert get_outcomes(analysis, "n_s") == {1: "worse", 2: "best"}
    assert get_outcomes(analysis, "n_q") == {1: outcome, 2: "best"}
    error = "1 failed, with the error `diverged: the loss is not finite"
    assert (error in describe_effects(space, analysis)[1]) == (outcome == "failed")


@pytest.mark.parametrize("false_containment", [0, 1])
def test_two_runs_of_a_level_support_no_claim(false_containment):
    def compute_metrics(params):
        is_first = params["n_s"] == 1
        return {HIERARCHY_SCORE: is_first / 2, FALSE_CONTAINMENT: false_containment * is_first}

    analysis, _ = simulate_analysis(space := create_space({"n_s": [1, 2]}, 4), compute_metrics)
    assert {(e.outcome, e.ci_low) for e in analysis.effects} == {("unknown", None)}
    assert describe_effects(space, analysis)[0].endswith("because there are too few runs.")


@pytest.mark.parametrize("gap", [0, 0.25])
def test_paired_differences_that_tie_exactly_are_unknown(gap):
    space = create_space({"n_s": [1, 2]})
    analysis, _ = simulate_analysis(space, lambda p: {HIERARCHY_SCORE: gap * p["n_s"]}, noise=0)
    effects, (contrast,) = (
        analysis.get_effects("n_s", HIERARCHY_SCORE),
        list_contrasts(analysis, "n_s"),
    )
    assert {(e.outcome, e.detectable_difference) for e in effects} == {("unknown", None)}
    assert contrast.p_value is None


@pytest.mark.parametrize("is_failure", [False, True])
@pytest.mark.parametrize("bad_seeds", [{0}, {1000, 2000, 3000}])
@pytest.mark.parametrize("gain", [0.03, -0.03])
def test_an_unusable_run_is_counted_and_cannot_favour_its_level(is_failure, bad_seeds, gain):
    def analyze_runs(seeds):
        def compute_metrics(params):
            is_bad = params["n_s"] == 2 and params.get("seed", 0) in seeds
            score = 0.5 + gain * (params["n_s"] == 2) + 0.3 * is_bad
            metrics = {HIERARCHY_SCORE: score, FALSE_CONTAINMENT: is_bad}
            return "diverged" if is_bad and is_failure else metrics

        return simulate_analysis(space, compute_metrics, noise=0.002)

    space = create_space({"n_s": [1, 2]}, 14)
    analysis, trials = analyze_runs(bad_seeds)
    scores = pd.DataFrame(
        {"fold": t.dev_fold, "y": t.metrics[HIERARCHY_SCORE]} | t.params
        for t in trials
        if t.status == "complete"
    ).pivot(index="fold", columns="n_s", values="y")
    assert list_contrasts(analysis, "n_s")[0].difference < (scores[2] - scores[1]).mean()
    effect, count = analysis.get_effects("n_s", HIERARCHY_SCORE)[1], len(bad_seeds)
    assert (effect.run_count, effect.missing_count) == (7 - count, count)
    assert f"count as the worst: {count} of 7 for 2." in describe_effects(space, analysis)[0]


def test_one_failed_run_leaves_the_other_findings():
    def compute_metrics(params):
        if (params["box_dim"], params["n_c"], params["strategy"]) == (8, 64, "neighbors"):
            return "its worker died"
        score = {2: 0.3, 8: 0.7}.get(params["box_dim"], 0.6)
        return {HIERARCHY_SCORE: score + 0.03 * (params["strategy"] == "random")}

    analysis, _ = simulate_analysis(SPACE, compute_metrics, noise=0.003)
    assert get_outcomes(analysis, "strategy") == {"random": "best", "neighbors": "worse"}
    assert Counter(get_outcomes(analysis, "box_dim").values()) == {"best": 1, "worse": 5}


@pytest.mark.parametrize(("trials", "expected"), [(42, "failed"), (6, "unknown")])
def test_a_level_that_mostly_fails_is_not_best_or_tied(trials, expected):
    def compute_metrics(params):
        has_failed = params["n_s"] == 2 and params.get("seed", 0) % 3000
        return "diverged" if has_failed else {HIERARCHY_SCORE: params["n_s"] / 10}

    analysis, _ = simulate_analysis(create_space({"n_s": [1, 2]}, trials), compute_metrics)
    assert get_outcomes(analysis, "n_s")[2] == expected


def test_a_level_is_not_given_another_factors_error():
    def compute_metrics(params):
        metrics = {HIERARCHY_SCORE: 0.5, FALSE_CONTAINMENT: params["n_s"] == 2}
        return "out of memory" if params["n_q"] > 1 else metrics

    space = create_space({"n_s": [1, 2], "n_q": [1, 2, 3]}, 30)
    analysis, _ = simulate_analysis(space, compute_metrics)
    assert get_outcomes(analysis, "n_s") == {1: "best", 2: "infeasible"}
    assert get_outcomes(analysis, "n_q") == {1: "best", 2: "failed", 3: "failed"}


@pytest.mark.parametrize(("level_counts", "trials"), [((3, 3), 90), ((3, 3), 36), ((2, 4), 64)])
def test_a_factor_is_measured_if_blocks_keep_one_usable_run(level_counts, trials):
    search = {k: [*range(1, n + 1)] for k, n in zip(("n_s", "n_q"), level_counts, strict=True)}
    analysis, _ = simulate_analysis(
        create_space(search, trials),
        lambda p: {HIERARCHY_SCORE: p["n_s"] / 4, FALSE_CONTAINMENT: p["n_q"] > 1},
    )
    assert get_outcomes(analysis, "n_s")[1] == "worse"


@pytest.mark.parametrize("trials", [12, 24])
def test_one_or_two_large_blocks_give_outcomes_but_no_intervals(trials):
    space = create_space({"n_s": [1, 2, 3, 4], "n_q": [1, 2, 3]}, trials)
    analysis, _ = simulate_analysis(space, lambda p: {HIERARCHY_SCORE: p["n_s"] / 10})
    assert get_outcomes(analysis, "n_s") == {1: "worse", 2: "worse", 3: "worse", 4: "best"}
    assert {effect.ci_low for effect in analysis.effects} == {None}


@pytest.mark.parametrize(("name", "levels"), [("refit", [False, True]), ("root", ["a", "bb"])])
def test_arms_on_different_items_are_not_compared(name, levels):
    conditional = {"values": levels, "when": {"strategy": "S_r"}}
    space = create_space({"strategy": ["S_r", "S_n"], name: conditional}, 15)
    analysis, _ = simulate_analysis(
        space, lambda p: {HIERARCHY_SCORE: 0.5, "test/wsd/accuracy": p.get(name) == levels[1]}
    )
    assert {c.p_value for c in list_contrasts(analysis, "strategy", "test/wsd/accuracy")} == {None}


def test_levels_with_different_test_sets_are_not_compared():
    space = create_space({"root": ["a", "bb"]}, 8)
    analysis, _ = simulate_analysis(space, lambda p: {HIERARCHY_SCORE: len(p["root"]) / 4})
    assert get_outcomes(analysis, "root") == {"a": "unknown", "bb": "unknown"}
    assert list_contrasts(analysis, "root")[0].difference is None


def test_a_refit_is_compared_only_on_the_same_test_items():
    names = HIERARCHY_SCORE, "test/hierarchy/score", "test/hypernym/mrr", "test/wsd/accuracy"
    space = create_space({"refit": [False, True]})
    analysis, _ = simulate_analysis(space, lambda p: dict.fromkeys(names, 0.5 + p["refit"] / 9))
    outcomes = [get_outcomes(analysis, "refit", name)[False] for name in names]
    assert outcomes == ["worse", "worse", "unknown", "unknown"]
    assert list_contrasts(analysis, "refit", "test/hypernym/mrr")[0].difference is None


def test_a_conditional_factor_gives_three_arms_on_shared_blocks():
    conditional = {"values": [None, VOLUME], "when": {"strategy": "S_r"}}
    space = create_space({"extra_loss": conditional, "strategy": ["S_r", "S_n"]}, 15)

    def compute_metrics(params):
        is_neighbors = params["strategy"] == "neighbors"
        return {HIERARCHY_SCORE: 0.5 + 0.1 * bool(params.get("extra_loss")) + 0.05 * is_neighbors}

    analysis, trials = simulate_analysis(space, compute_metrics)
    assert Counter((t.settings.seed, t.dev_fold) for t in trials).most_common()[-1][1] == 3
    own = "random + extra_loss=volume.py:VolumePenalty"
    assert {(c.level_a, c.level_b): c.difference for c in list_contrasts(analysis, "strategy")} == (
        pytest.approx(
            {("random", own): 0.1, ("random", "neighbors"): 0.05, (own, "neighbors"): -0.05},
            abs=0.01,
        )
    )
    assert list_contrasts(analysis, "extra_loss")[0].difference == pytest.approx(0.1, abs=0.01)


def test_a_factor_that_only_one_model_reads_gives_that_model_an_arm_for_each_level():
    search = {"model": ["protobox", "metricwsd"], "n_c": [8, 16], "n_s": [1, 2]}
    space = create_space(search, 24, objective=MRR)
    analysis, _ = simulate_analysis(space, lambda p: {MRR: p.get("n_c", 30) / 100})
    effects = analysis.get_effects("model", MRR)
    assert [e.level for e in effects] == ["protobox + n_c=8", "protobox + n_c=16", "metricwsd"]
    assert np.diff([e.mean for e in effects]) == pytest.approx([0.08, 0.14], abs=0.01)
    assert list_contrasts(analysis, "n_c", MRR)[0].difference == pytest.approx(0.08, abs=0.01)
    assert math.isclose(list_contrasts(analysis, "n_s", MRR)[0].difference, 0, abs_tol=0.01)
