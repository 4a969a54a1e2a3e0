"""The true regret of a search's winner, against that of Optuna's TPE with as many runs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import optuna
from scipy.stats import sem

from benchmarks.search_methods import run_stock_tpe, run_study
from benchmarks.surface import Surface
from benchmarks.timing import BenchmarkResult, measure_seconds
from study.search.race import count_replicates
from study.search.ranking import find_winner
from study.search.sampling import sample_configuration
from study.spaces.space import DEFAULT_SAMPLER, SAMPLERS, Replication

SURFACE_NAMES = ("boxes", "cones", "expansion")
"""The last was not used to develop the search."""
RUN_COUNT, REPEAT_COUNT, TARGET = 48, 12, 2
LARGE_RUN_COUNT, MAX_PROPOSAL_SECONDS = 1000, 2
STOCK_TPE, REPLICATED = "stock TPE", f"{DEFAULT_SAMPLER} with replicates"


def simulate_search(surface: Surface, method: str, repeat_index: int) -> float:
    """Return the winner's regret."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    fixed = surface.space.fixed | {"seed": 1000 * repeat_index}
    space = replace(surface.space, trials=RUN_COUNT, fixed=fixed)
    run_trial = partial(surface.simulate_run, repeat_index=repeat_index)
    if method == STOCK_TPE:
        return surface.compute_regret(run_stock_tpe(space, run_trial))
    if method == REPLICATED:
        trial_count = RUN_COUNT - count_replicates(space, Replication())
        space = replace(space, trials=trial_count, replicate=Replication())
    else:
        space = replace(space, sampler=method)
    winner = find_winner(run_study(space, run_trial))
    assert winner
    return surface.compute_regret(winner.trial.configuration)


def measure_proposal(surface: Surface) -> BenchmarkResult:
    """Each repeat has other runs, so that no fitted model is reused."""
    space = replace(surface.space, trials=LARGE_RUN_COUNT, sampler="random")
    trials = run_study(space, partial(surface.simulate_run, repeat_index=0))
    subsets = (trials[: len(trials) - index] for index in range(3))
    seconds = measure_seconds(lambda: sample_configuration(surface.space, next(subsets)), 3)
    name = f"{MAX_PROPOSAL_SECONDS} s over a proposal at {LARGE_RUN_COUNT:,} trials"
    return BenchmarkResult(name, MAX_PROPOSAL_SECONDS / seconds, 1, f"{seconds:.2f} s")


def measure_search() -> Iterator[BenchmarkResult]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    yield measure_proposal(Surface(SURFACE_NAMES[0]))
    simulate = joblib.delayed(simulate_search)
    with joblib.Parallel(-1) as parallel:
        for name in SURFACE_NAMES:
            surface = Surface(name)
            regrets = {
                method: parallel(simulate(surface, method, index) for index in range(REPEAT_COUNT))
                for method in (STOCK_TPE, *SAMPLERS, REPLICATED)
            }
            cells = [f"{k} {np.mean(v):.4f} ± {sem(v):.4f}" for k, v in regrets.items()]
            cells.append(f"defaults {surface.compute_regret(surface.space.fill_params({})):.4f}")
            cells.append(f"noise {surface.noise_covariance[0, 0] ** 0.5:.4f}")
            ratio = float(np.mean(regrets[STOCK_TPE]) / np.mean(regrets[DEFAULT_SAMPLER]))
            yield BenchmarkResult(
                f"TPE's regret over ours, {name}", ratio, TARGET, ", ".join(cells)
            )
