import math
from collections import Counter

import pytest

from core.utils.hashing import hash_values
from study.analysis.effects import analyze_study
from study.search.ranking import find_winner
from study.workflows.resume import copy_compatible_trials
from tests.support.simulation import open_simulated_study, run_simulated_trials, simulate_study

SEARCH = {"box_dim": [2, 4, 8], "n_c": [8, 16], "lr": {"low": 1e-4, "high": 1e-2, "log": True}}
FACTORS = ["box_dim", "n_c"]
SECTIONS = {"factors": FACTORS, "replicate": {"top_k": 2, "seed_count": 2}, "fixed": {"epochs": 1}}


def evaluate_params(params):
    noise = int(hash_values(params), 16) % 100 / 5000
    return params["box_dim"] / 20 - abs(math.log(params["lr"] / 1e-3)) / 50 + noise, 0


def run_study(directory, trials, **options):
    repository = open_simulated_study(directory, SEARCH, trials=trials, **SECTIONS)
    run_simulated_trials(repository, evaluate_params, **options)
    return repository


def list_runs(repository, *phases):
    return [
        (t.phase, t.params) for t in repository.list_trials() if t.phase in phases or not phases
    ]


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("planned"), 36)


def test_the_phases_divide_the_budget(finished_study):
    phases = [phase for phase, _ in list_runs(finished_study)]
    assert phases == ["tuning"] * 12 + ["factorial"] * 18 + ["search"] * 6 + ["replicate"] * 4


@pytest.mark.parametrize("name", FACTORS)
def test_levels_have_the_same_candidates_and_blocks(finished_study, name):
    def list_conditions(level):
        trials = [t for t in finished_study.list_trials() if t.params[name] == level]
        return Counter(
            trial.params["lr"] if trial.phase == "tuning" else (trial.settings.seed, trial.dev_fold)
            for trial in trials
            if trial.phase in ("tuning", "factorial")
        )

    first, *others = map(list_conditions, SEARCH[name])
    assert len(first) == 5 and all(other == first for other in others)


@pytest.mark.parametrize(("phase", "count"), [("tuning", 6), ("factorial", 3), ("replicate", 3)])
def test_blocks_differ_in_fold_as_well_as_seed(finished_study, phase, count):
    blocks = Counter(
        (t.settings.seed, t.settings.dev_fold)
        for t in finished_study.list_trials()
        if t.phase == phase
    )
    assert [len(set(column)) for column in zip(*blocks, strict=True)] == [count] * 2
    assert len(blocks) == count and (phase == "replicate" or len(set(blocks.values())) == 1)


def test_replicates_have_seeds_and_folds_that_the_factorial_lacks(finished_study):
    trials = finished_study.list_trials()
    replicates, others = [t for t in trials if t.phase == "replicate"], trials[:-4]
    assert {t.settings.seed for t in replicates}.isdisjoint(t.settings.seed for t in others)
    folds = {t.dev_fold for t in others if t.phase != "tuning"}
    assert len(replicates) == 4 and folds.isdisjoint(
        t.dev_fold for t in replicates if t.is_scoring_run
    )


def test_replicating_a_plain_search_adds_folds(tmp_path):
    search = {"box_dim": [2, 4], "lr": [1e-3]}
    simulate_study(tmp_path, search, evaluate_params)
    trials = simulate_study(tmp_path, search, evaluate_params, replicate={"top_k": 1}).list_trials()
    assert [trial.settings.dev_fold for trial in trials] == [0, 0, 6, 5, 4]


def test_no_run_of_the_design_is_pruned(tmp_path):
    repository = simulate_study(tmp_path, SEARCH, evaluate_params, trials=17, factors=FACTORS)
    assert {t.phase for t in repository.list_trials() if t.state == "pruned"} == {"search"}


def test_a_study_resumed_in_every_phase_makes_the_same_runs(finished_study, tmp_path):
    for _ in range(6):
        repository = run_study(tmp_path, 36, max_count=7)
    assert list_runs(repository) == list_runs(finished_study)


def test_parallel_runs_wait_for_the_phase_that_they_depend_on(finished_study, tmp_path):
    run_study(tmp_path, 36, max_count=10, slot_count=5)
    repository, phases = run_study(tmp_path, 36, slot_count=5), ("tuning", "factorial")
    assert list_runs(repository, *phases) == list_runs(finished_study, *phases)
    assert len(list_runs(repository)) == 40


def test_an_extension_adds_a_grid_and_replicates_the_new_leaders(tmp_path):
    before = list_runs(run_study(tmp_path, 6))
    after = list_runs(repository := run_study(tmp_path, 24))
    counts = Counter(phase for phase, _ in after)
    assert after[: len(before)] == before and len({hash_values(p) for _, p in after}) == len(after)
    assert (counts["factorial"], counts["search"]) == (12, 12) and counts["replicate"] > 4
    assert find_winner(repository.list_trials()).is_replicated


def test_a_study_from_another_reuses_its_design_and_replicates(finished_study):
    directory = finished_study.store.path.parent
    repository = open_simulated_study(directory, SEARCH, name="copy", trials=36, **SECTIONS)
    copy_compatible_trials(repository, finished_study)
    run_simulated_trials(repository, evaluate_params, max_count=1)
    assert Counter(p for p, _ in list_runs(repository)) == {
        "inherited": 36,
        "replicate": 4,
        "search": 1,
    }
    expected, actual = (analyze_study(r, r.list_trials()) for r in (finished_study, repository))
    assert actual == expected


def test_a_budget_with_no_room_for_tuning_gives_every_level_the_same_values(tmp_path):
    search = SEARCH | {"n_c": [8, 16, 32]}
    trials = simulate_study(
        tmp_path, search, evaluate_params, trials=9, factors=FACTORS
    ).list_trials()
    assert len({(trial.params["box_dim"], trial.params["n_c"]) for trial in trials}) == 9
    rates = [sorted(t.params["lr"] for t in trials if t.params["box_dim"] == d) for d in (2, 4, 8)]
    assert rates[0] == rates[1] == rates[2] and len(set(rates[0])) == 3


def test_failed_runs_do_not_stop_the_design(tmp_path):
    def fail_at_a_high_rate(params):
        if params["lr"] > 2e-3 and params["box_dim"] > 2:
            raise ValueError("diverged")
        return evaluate_params(params)

    trials = simulate_study(
        tmp_path, SEARCH, fail_at_a_high_rate, trials=36, **SECTIONS
    ).list_trials()
    assert {trial.state for trial in trials if trial.phase == "factorial"} == {"complete"}


def test_inherited_configurations_get_their_missing_seeds(tmp_path):
    search = {"lr": [0.001, 0.002], "box_dim": [2]}
    source = simulate_study(tmp_path, search, evaluate_params)
    repository = open_simulated_study(tmp_path, search, name="seeds", seed_count=3)
    copy_compatible_trials(repository, source)
    run_simulated_trials(repository, evaluate_params)
    assert Counter(trial.settings.seed for trial in repository.list_trials()) == {0: 2, 1: 2, 2: 2}
