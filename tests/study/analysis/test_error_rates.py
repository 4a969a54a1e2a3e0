"""Many simulated studies, with the variances that `benchmarks.replication` measures."""

from collections import defaultdict

import numpy as np
import pytest

from core.config.data_settings import HELD_OUT_SPLITS
from core.evaluation import registry
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.analysis.effects import analyze_blocks
from study.spaces.space_file import load_space
from tests.support.simulation import simulate_design

STUDY_COUNT = 200
DEVIATIONS = {
    ("dev_fold",): 0.033,
    ("dev_fold", "box_dim"): 0.015,
    ("dev_fold", "n_c"): 0.008,
    ("dev_fold", "strategy"): 0.009,
    ("seed", "strategy"): 0.009,
    ("seed", "box_dim", "n_c", "strategy"): 0.026,
}
"""Of the hierarchy score on living_thing, between the combinations of these settings.

The estimates for the seed alone, and for its interaction with `n_c`, are 0.
"""
GAINS = {2: 0.0, 4: 0.0, 8: 0.08, 16: 0.0, 32: -0.03, 128: -0.1}
"""Of each `box_dim`, on every metric. The other factors have none."""
DEV_NAMES = [name.removeprefix("dev/") for name in registry.list_dev_metrics((), True)]
METRICS = [
    f"{split}/{name}"
    for split in HELD_OUT_SPLITS
    for name in dict.fromkeys([*DEV_NAMES, *registry.METRICS])
    if f"{split}/{name}" != FALSE_CONTAINMENT
]
STRATEGIES = ["random", "neighbors"]
DESIGNS = {
    "2x2": (16, {"box_dim": [4, 8], "strategy": STRATEGIES}),
    "2x2x2": (16, {"box_dim": [4, 8], "n_c": [64, 256], "strategy": STRATEGIES}),
    "6x3x2": (36, {"box_dim": [*GAINS], "n_c": [64, 128, 256], "strategy": STRATEGIES}),
}


def simulate_analysis(space, seed):
    rng = np.random.default_rng(seed)
    samples = defaultdict(lambda: rng.normal(size=len(METRICS)))

    def compute_metrics(params):
        values = 0.6 + GAINS[params["box_dim"]]
        for names, deviation in DEVIATIONS.items():
            values += deviation * samples[names, *(params.get(name, 0) for name in names)]
        return dict(zip(METRICS, values.tolist(), strict=True)) | {FALSE_CONTAINMENT: 0}

    return analyze_blocks(space, simulate_design(space, compute_metrics)[1])


def is_simulated(row):
    return row.setting != "beta" and row.metric != FALSE_CONTAINMENT


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_false_findings_are_rare_and_intervals_cover_the_truth(design):
    trial_count, search = DESIGNS[design]
    space = load_space({"trials": trial_count, "factors": [*search], "search": search})
    samples = defaultdict(list)
    for seed in range(STUDY_COUNT):
        analysis = simulate_analysis(space, seed)
        for name in search:
            effects = analysis.get_effects(name, HIERARCHY_SCORE)
            samples[name].append(any(effect.outcome == "worse" for effect in effects))
        for c in filter(is_simulated, analysis.contrasts):
            truth = GAINS[c.level_b] - GAINS[c.level_a] if c.setting == "box_dim" else 0
            samples["differences"].append(c.ci_low <= truth <= c.ci_high)
        mean_gain = np.mean([GAINS[level] for level in search["box_dim"]])
        for e in filter(is_simulated, analysis.effects):
            truth = 0.6 + (GAINS[e.level] if e.setting == "box_dim" else mean_gain)
            samples["means"].append(e.ci_low <= truth <= e.ci_high)
    rates = {name: round(float(np.mean(values)), 3) for name, values in samples.items()}
    print(design, f"{len(METRICS)} metrics", rates)
    assert all(rates[name] <= 0.05 for name in search if name != "box_dim")
    assert rates["box_dim"] >= 0.8
    assert rates["differences"] >= 0.9 and 0.9 <= rates["means"] <= 0.98
