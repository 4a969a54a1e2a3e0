"""Choosing the next configuration of the search: the defaults, a few at random, then by Optuna.

Optuna's sampler sees each configuration once, with its estimate instead of its runs' scores.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from core.utils.hashing import hash_values
from study.search.estimates import Estimates
from study.spaces.dimension import Dimension
from study.spaces.space import Params, Space
from study.storage.repository import to_distribution
from study.storage.trial import Trial

RANDOM_CONFIGURATION_COUNT = 6
"""Before the sampler begins. Those of the design and of `--from` count, and start points do not."""
MAX_CONFIGURATION_COUNT = 80
"""The sampler sees the best half of these, and a sample of the rest, which bounds its time."""
RANDOM_ATTEMPTS = 200


def sample_configuration(space: Space, trials: Sequence[Trial]) -> Params | None:
    """Return an untried configuration, or None if there is none."""
    tried = {trial.configuration_key for trial in trials}
    defaults = space.default_configuration
    if defaults is not None and hash_values(defaults) not in tried:
        return defaults
    seed = int(hash_values(space.fixed["seed"], len(trials)), 16) % 2**31
    finished = {t.configuration_key for t in trials if t.state != "running" and t.phase != "start"}
    if space.sampler != "random" and len(finished) >= RANDOM_CONFIGURATION_COUNT:
        sampler: BaseSampler = TPESampler(seed=seed, n_startup_trials=0)
        if space.sampler == "gp":
            sampler = GPSampler(seed=seed, n_startup_trials=0)
        params = _ask_study(space, _create_estimated_study(space, trials, sampler))
        if hash_values(params) not in tried:
            return params
    if space.grid is not None:
        return _select_untried_configuration(
            space, trials, seed, len(finished) >= RANDOM_CONFIGURATION_COUNT
        )
    study = optuna.create_study(sampler=RandomSampler(seed))
    samples = (_ask_study(space, study) for _ in range(RANDOM_ATTEMPTS))
    return next((params for params in samples if hash_values(params) not in tried), None)


def _select_untried_configuration(
    space: Space, trials: Sequence[Trial], seed: int, has_enough_runs: bool
) -> Params | None:
    """Return the grid's configuration with the best estimate or, without a model, any."""
    tried = {trial.configuration_key for trial in trials}
    if not (untried := [p for p in space.grid or () if hash_values(p) not in tried]):
        return None
    if has_enough_runs and space.sampler != "random" and (estimates := Estimates(trials)).has_model:
        return untried[estimates.estimate_objectives(untried)[:, 0].argmax()]
    return untried[np.random.default_rng(seed).integers(len(untried))]


def _to_ordered_distribution(dimension: Dimension) -> BaseDistribution:
    """Listed numbers are sampled by their rank."""
    numbers = dimension.sorted_numbers
    return IntDistribution(0, len(numbers) - 1) if numbers else to_distribution(dimension)


def _get_distributions(space: Space) -> dict[str, BaseDistribution]:
    return {name: _to_ordered_distribution(d) for name, d in space.sampled_dimensions.items()}


def _to_optuna_params(space: Space, configuration: Params) -> dict[str, Any]:
    """An inactive setting has its default, because a Gaussian process needs every dimension."""
    return {
        name: dimension.sorted_numbers.index(value) if dimension.sorted_numbers else value
        for name, dimension in space.sampled_dimensions.items()
        for value in [configuration.get(name, space.get_default(name))]
    }


def _ask_study(space: Space, study: optuna.Study) -> Params:
    params = study.ask(_get_distributions(space)).params
    for name, dimension in space.sampled_dimensions.items():
        if dimension.sorted_numbers:
            params[name] = dimension.sorted_numbers[params[name]]
    return space.normalize_configuration(params)


def _create_estimated_study(
    space: Space, trials: Sequence[Trial], sampler: BaseSampler
) -> optuna.Study:
    """Return a study in memory, with a trial for each configuration."""
    estimates = Estimates(trials)
    configurations = list({t.configuration_key: t.configuration for t in estimates.runs}.values())
    outputs = estimates.estimate_outputs(configurations)
    values = estimates.estimate_objectives(configurations)
    indices, half = np.argsort(-values[:, 0], kind="stable"), MAX_CONFIGURATION_COUNT // 2
    indices = np.r_[indices[:half], indices[half :: max(1, math.ceil(len(indices) / half - 1))]]
    study = optuna.create_study(directions=["maximize"] * len(space.objective), sampler=sampler)
    distributions, is_constrained = _get_distributions(space), estimates.is_constrained
    for index in sorted(indices.tolist()):
        study.add_trial(
            optuna.trial.create_trial(
                params=_to_optuna_params(space, configurations[index]),
                distributions=distributions,
                values=outputs[index, :-1].tolist(),
                constraints={"false_containment": outputs[index, -1]} if is_constrained else None,
            )
        )
    for trial in trials:
        if trial.state == "running":
            params = _to_optuna_params(space, trial.configuration)
            study.add_trial(
                optuna.trial.create_trial(
                    state=TrialState.RUNNING, params=params, distributions=distributions
                )
            )
    return study
