import math
from statistics import median

import pytest

from core.config.settings import Settings
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from core.utils.errors import InputError
from study.search.ranking import find_winner
from study.spaces.space import SAMPLERS
from study.workflows.launch import LaunchRequest, _resolve_space
from study.workflows.resume import find_resumable_study
from tests.support.simulation import open_simulated_study, run_simulated_trials, simulate_study

LR_RANGE = {"low": 1e-5, "high": 1, "log": True}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_small_grid_is_exhausted_without_repeats_in_parallel(tmp_path, sampler):
    search = {"box_dim": [2, 4, 8], "strategy": ["S_r", "S_n"]}
    search["n_c"] = {"values": [8, 16, 32], "when": {"strategy": "S_n"}}
    repository = open_simulated_study(tmp_path, search, {"epochs": 1}, trials=40, sampler=sampler)
    run_simulated_trials(repository, lambda p: (p["box_dim"] / 8, 0), slot_count=3)
    assert len({t.label for t in repository.list_trials()}) == len(repository.list_trials()) == 12


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_resumed_and_extended_search_makes_the_same_runs(tmp_path, sampler):
    def evaluate_params(params):
        if params["lr"] > 0.1:
            raise ValueError("diverged")
        return 0.9 - abs(math.log10(params["lr"]) + 3) / 10, 0

    def run_search(name, trial_count, max_count=None):
        options = {"name": name, "trials": trial_count, "sampler": sampler}
        repository = open_simulated_study(tmp_path, {"lr": LR_RANGE}, {"epochs": 1}, **options)
        run_simulated_trials(repository, evaluate_params, max_count)
        return [trial.params["lr"] for trial in repository.list_trials()]

    run_search("resumed", 9, max_count=7)
    assert run_search("resumed", 11) == (rates := run_search("whole", 11))
    assert rates[0] == Settings().lr and len(set(rates)) == 11


def test_a_stored_study_keeps_its_sampler(tmp_path):
    store = open_simulated_study(tmp_path, {"lr": LR_RANGE}, sampler="Random").store

    def resolve_space(name, **sections):
        source = {"fixed": {"epochs": 5}, "search": {"lr": LR_RANGE}} | sections
        space = _resolve_space(LaunchRequest(source=source, store=store, name=name))
        find_resumable_study(store, name, space)
        return space

    assert (resolve_space("s").sampler, resolve_space("new").sampler) == ("random", "gp")
    with pytest.raises(InputError, match="sampler: was random; now gp"):
        resolve_space("s", sampler="gp")
    with pytest.raises(InputError, match="sampler: must be one of gp, tpe, random, not 'grid'"):
        resolve_space("new", sampler="grid")


def test_the_gaussian_process_proposes_for_several_objectives(tmp_path):
    options = {"trials": 8, "sampler": "gp", "objective": [HIERARCHY_SCORE, FALSE_CONTAINMENT]}
    repository = simulate_study(tmp_path, {"lr": LR_RANGE}, lambda p: (p["lr"], p["lr"]), **options)
    assert len({trial.params["lr"] for trial in repository.list_trials()}) == 8


def test_settings_that_do_not_apply_make_no_second_trial(tmp_path):
    search = {"hidden": [0, 8], "dropout": [0.1, 0.2], "encoder_lr": [1e-5, 1e-4]}
    assert len(simulate_study(tmp_path, search, lambda p: (0.5, 0), trials=8).list_trials()) == 3


@pytest.mark.slow
def test_the_search_starts_from_the_designs_results(tmp_path):
    def evaluate_params(params):
        return 0.9 - 0.1 * abs(math.log2(params["box_dim"] / 16)), 0

    search = {"box_dim": [2, 4, 8, 16, 32, 128], "lr": LR_RANGE}
    options = {"trials": 48, "factors": ["box_dim"], "sampler": "gp"}
    repository = simulate_study(tmp_path, search, evaluate_params, **options)
    proposals = [t.params["box_dim"] for t in repository.list_trials() if t.phase == "search"]
    assert len(proposals) == 12 and proposals[0] == 16 and proposals.count(16) >= 6


@pytest.mark.parametrize("sampler", [pytest.param("gp", marks=pytest.mark.slow), "tpe"])
def test_the_search_respects_the_constraint(tmp_path, sampler):
    def evaluate_params(params):
        """The score rises with lr, and false containment reaches its limit at 1e-3."""
        exponent = math.log10(params["lr"]) + 5
        return exponent / 5, 0.025 * exponent

    options = {"trials": 30, "prune": False, "sampler": sampler}
    repository = simulate_study(tmp_path, {"lr": LR_RANGE}, evaluate_params, **options)
    trials = repository.list_trials()
    assert 3e-4 < find_winner(trials).trial.params["lr"] <= 1e-3
    assert (
        max(trial.metrics[HIERARCHY_SCORE] for trial in trials)
        > find_winner(trials).metrics[HIERARCHY_SCORE]
    )
    assert 1e-4 < median(trial.params["lr"] for trial in trials[15:]) < 1e-2


def test_a_listed_value_keeps_all_its_digits(tmp_path):
    rates = [10**-2.5, 10**-1.5]
    trials = simulate_study(tmp_path, {"lr": rates}, lambda p: (p["lr"], 0)).list_trials()
    assert sorted(trial.params["lr"] for trial in trials) == rates
