from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.search_methods import run_study
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE, WSD_ACCURACY
from study.analysis.search_outcome import SearchOutcome
from study.search.ranking import find_winner
from study.spaces.space_file import load_space
from tests.support.simulation import open_simulated_study, run_simulated_trials


def run_race(scores, noise=0.005, seed=0, **replication):
    """`scores` are by `n_s`, whose default is 2: the first run's, and every later one's."""
    space = load_space({"search": {"n_s": [*scores]}, "replicate": replication or True})
    rng = np.random.default_rng(seed)

    def run_trial(params):
        score = scores[params["n_s"]]["seed" in params] + 0.02 * params.get("dev_fold", 0)
        return {HIERARCHY_SCORE: score + rng.normal(0, noise)}

    return run_study(replace(space, sampler="random"), run_trial)


def count_runs(trials, is_scoring):
    replicates = (t for t in trials if t.phase == "replicate" and t.is_scoring_run == is_scoring)
    return Counter(trial.params["n_s"] for trial in replicates)


def test_a_finalist_that_is_clearly_behind_is_dropped_and_the_defaults_are_a_finalist():
    scores = {1: (0.1, 0.1), 2: (0.3, 0.3), 3: (0.7, 0.7), 4: (0.7, 0.7), 5: (0.5, 0.5)}
    trials = run_race(scores, top_k=3, seed_count=5)
    raced, winner = count_runs(trials, is_scoring=False), find_winner(trials)
    assert raced[2] == raced[5] == 1 < raced[3] == raced[4] and raced.total() <= 10
    assert count_runs(trials, is_scoring=True) == {2: 5, winner.trial.params["n_s"]: 5}
    selection_seeds = {t.settings.seed for t in trials if not t.is_scoring_run}
    assert selection_seeds.isdisjoint(trial.settings.seed for trial in winner.runs)


def test_the_race_overturns_a_lucky_first_run():
    trials = run_race({1: (0.75, 0.5), 3: (0.7, 0.7), 4: (0.6, 0.6)})
    assert find_winner(trials).label == "n_s=3"


@pytest.mark.slow
def test_the_score_and_the_gain_are_unbiased_if_all_configurations_are_equal():
    errors, gains, noise = [], [], 0.05
    for seed in range(40):
        trials = run_race(dict.fromkeys(range(1, 7), (0.5, 0.5)), noise, seed)
        winner = find_winner(trials)
        offset = np.mean([0.02 * trial.dev_fold for trial in winner.runs])
        errors.append(winner.metrics[HIERARCHY_SCORE] - 0.5 - offset)
        gains.append(SearchOutcome(trials, winner).gain_over_defaults)
    # The best of four means of three runs would be 0.03 too high.
    assert abs(np.mean(errors)) < 0.01 and abs(np.mean([g.difference for g in gains])) < 0.015
    assert sum(gain.ci_low > 0 for gain in gains) <= 3


def test_a_parallel_race_that_is_killed_makes_the_same_runs(tmp_path):
    def evaluate_params(params):
        noise = np.random.default_rng([*params.values()]).normal(0, 0.05)
        return 0.5 + noise, 0

    def run_launches(name, launch_count, **options):
        for _ in range(launch_count):
            sections = {"name": name, "replicate": True, "prune": False}
            repository = open_simulated_study(
                tmp_path, {"n_s": [1, 2, 3, 4]}, {"epochs": 1}, **sections
            )
            run_simulated_trials(repository, evaluate_params, **options)
        return sorted((trial.label, trial.state) for trial in repository.list_trials())

    actual = run_launches("killed", 6, max_count=3, slot_count=4)
    assert actual == run_launches("whole", 1) and len(actual) > 10


def test_a_race_block_on_which_no_finalist_is_feasible_disqualifies_none():
    def run_trial(params):
        false_containment = float(params.get("dev_fold") == 1)
        return {HIERARCHY_SCORE: params["n_s"] / 10, FALSE_CONTAINMENT: false_containment}

    space = load_space({"search": {"n_s": [1, 3, 4, 5, 6]}, "replicate": True, "sampler": "random"})
    assert find_winner(run_study(space, run_trial)).label == "n_s=6"


def test_a_winner_that_needs_no_replicates_has_a_gain_and_a_probability():
    scores, rng = {"protobox": 0.6, "bert_nn": 0.8, "metricwsd": 0.7}, np.random.default_rng(0)
    sections = {"objective": WSD_ACCURACY, "fixed": {"dev_fold": 0}, "replicate": True}
    trials = run_study(
        load_space({"search": {"model": [*scores]}} | sections),
        lambda params: {WSD_ACCURACY: scores[params["model"]] + rng.normal(0, 0.003)},
    )
    outcome = SearchOutcome(trials, find_winner(trials))
    assert outcome.winner.label == "model=bert_nn" and outcome.best_probability > 0.9
    assert outcome.gain_over_defaults.difference == pytest.approx(0.2, abs=0.01)


def test_a_configuration_that_did_not_race_does_not_win():
    scores = {1: (0.69, 0.69), 3: (0.1, 0.1), 4: (0.8, 0.5), 5: (0.7, 0.6)}
    assert find_winner(run_race(scores, top_k=2, seed_count=4)).label in ("n_s=4", "n_s=5")
