"""Choosing the next configuration of the search: at random first, then by Optuna's TPE."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from core.evaluation.registry import get_metric
from core.utils.hashing import hash_values
from study.search.fold_offsets import estimate_fold_offsets
from study.spaces.space import Params, Space
from study.storage.repository import to_distribution
from study.storage.trial import Trial

RANDOM_CONFIGURATION_COUNT = 6
"""Before TPE begins. Those of the design and of `--from` count, and start points do not."""
TPE_ATTEMPTS, RANDOM_ATTEMPTS = 3, 200
"""How often a sampler is asked again when it repeats a configuration."""


def sample_configuration(space: Space, trials: Sequence[Trial]) -> Params | None:
    """Return an untried configuration, or None if there is none."""
    study = _create_adjusted_study(space, trials)
    tried = {trial.configuration_key for trial in trials}
    seed = int(hash_values(space.fixed["seed"], len(trials)), 16) % 2**31
    startup_count = RANDOM_CONFIGURATION_COUNT * len(space.seeds)
    startup_count += sum(trial.phase == "start" for trial in trials)
    for attempt in range(TPE_ATTEMPTS + (RANDOM_ATTEMPTS if space.grid is None else 0)):
        sampler: BaseSampler = RandomSampler(seed + attempt)
        if attempt < TPE_ATTEMPTS:
            # The constant liar writes to a stored trial, and this trial is not stored yet.
            sampler = TPESampler(
                seed=seed + attempt, n_startup_trials=startup_count, constant_liar=False
            )
        params = space.normalize_configuration(_sample_params(space, study, sampler))
        if hash_values(params) not in tried:
            return params
    untried = [params for params in space.grid or () if hash_values(params) not in tried]
    return untried[np.random.default_rng(seed).integers(len(untried))] if untried else None


def _create_adjusted_study(space: Space, trials: Sequence[Trial]) -> optuna.Study:
    """Return a copy in memory, with each value as it would be on the search's own fold."""
    study = optuna.create_study(directions=[get_metric(m).direction for m in space.objective])
    offsets = estimate_fold_offsets(trials)
    for trial in trials:
        stored = copy(trial.optuna_trial)
        stored.user_attrs = {}
        if stored.values and trial.dev_fold in offsets:
            shifts = offsets.get(space.get_fold(0), 0) - offsets[trial.dev_fold]
            stored.values = (stored.values + shifts).tolist()
        study.add_trial(stored)
    return study


def _sample_params(space: Space, study: optuna.Study, sampler: BaseSampler) -> Params:
    """`study.ask` is avoided, because it would store a trial even for a repeated configuration."""
    temporary_trial = optuna.trial.create_trial(state=TrialState.RUNNING)
    params = sampler.sample_relative(
        study, temporary_trial, sampler.infer_relative_search_space(study, temporary_trial)
    )
    for name, dimension in space.search.items():
        if name not in params and name != "seed":
            params[name] = sampler.sample_independent(
                study, temporary_trial, name, to_distribution(dimension)
            )
    return params
