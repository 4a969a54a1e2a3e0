"""The replicate phase: finalists race on shared blocks, then the winner is scored on others.

The race's runs select the winner, so they would inflate its score and its gain over the defaults.
"""

from collections.abc import Sequence
from itertools import count, islice
from typing import NamedTuple

from core.utils.hashing import hash_values
from study.search import ranking
from study.search.estimates import Estimates
from study.spaces.space import MAX_SEED, Params, Replication, Space
from study.storage.trial import Trial

RACE_SEED_OFFSET = 250
MIN_BEST_PROBABILITY = 0.05
"""A finalist with a lower probability of being the best is dropped."""
MAX_SCORING_ROUNDS = 3
"""If the winner is not feasible on every block that scores it, the next best is scored."""


class Replicates(NamedTuple):
    runs: list[Params]
    """The replicates that can start now."""
    is_race: bool
    unstarted_count: int
    """An upper bound during the race."""


def count_replicates(space: Space, replication: Replication) -> int:
    """Return the budget: `seed_count` runs for each of the best `top_k`, and for the defaults."""
    return (replication.top_k + (_get_defaults(space) is not None)) * replication.seed_count


def _get_defaults(space: Space) -> Params | None:
    return space.default_configuration if space.is_modeled else None


def _deduplicate_params(configurations: Sequence[Params | None]) -> list[Params]:
    return list({hash_values(c): c for c in configurations if c is not None}.values())


def plan_replicates(
    space: Space, replication: Replication, trials: Sequence[Trial], runs: dict[str, Trial]
) -> Replicates:
    """`runs` has the trials by the hash of their params. Every call replays the race from them."""
    earlier = [trial for trial in trials if trial.phase != "replicate"]
    used_seeds = {trial.settings.seed for trial in earlier} | set(space.seeds)
    defaults, seed_count = _get_defaults(space), replication.seed_count

    def list_blocks(seed_offset: int, fold_indices: range) -> list[tuple[int, int]]:
        seeds = (seed % (MAX_SEED + 1) for seed in count(space.seeds[0] + seed_offset))
        fresh_seeds = islice((seed for seed in seeds if seed not in used_seeds), len(fold_indices))
        return list(zip(fresh_seeds, map(space.get_fold, fold_indices), strict=True))

    def list_unstarted_runs(planned: list[Params]) -> list[Params]:
        return [
            params for params in _deduplicate_params(planned) if hash_values(params) not in runs
        ]

    best = [r.trial.configuration for r in ranking.rank_results(earlier)[: replication.top_k]]
    if not best:
        return Replicates([], is_race=False, unstarted_count=0)
    budget = (replication.top_k - 1) * seed_count * space.is_modeled
    scoring_count = count_replicates(space, replication) - budget
    finalists, observed = _deduplicate_params([defaults, *best]), list(earlier)
    for block in list_blocks(RACE_SEED_OFFSET, range(1, budget // 2 + 1)):
        if len(finalists := finalists[:budget]) < 2:
            break
        planned = [space.add_block(configuration, *block) for configuration in finalists]
        started = [runs[key] for key in map(hash_values, planned) if key in runs]
        if len(started) < len(planned) or any(trial.state == "running" for trial in started):
            return Replicates(
                list_unstarted_runs(planned), True, budget - len(started) + scoring_count
            )
        budget -= len(planned)
        if any(trial.status == "complete" for trial in started):
            observed += (trial for trial in started if trial.phase == "replicate")
            finalists = _drop_finalists(started, Estimates(observed))

    ranked = ranking.rank_results([trial for trial in trials if not trial.is_scoring_run])
    rejected_keys = {
        trial.configuration_key
        for trial in trials
        if trial.is_scoring_run and trial.status in ("infeasible", "failed")
    }
    for round_count in range(1, MAX_SCORING_ROUNDS + 1):
        scored = ranked[: round_count * (1 if space.is_modeled else replication.top_k)]
        if any(result.trial.configuration_key not in rejected_keys for result in scored):
            break
    # The design uses the last folds least.
    unstarted = list_unstarted_runs(
        [
            space.add_block(configuration, *block)
            for block in list_blocks(0, range(-1, -1 - seed_count, -1))
            for configuration in _deduplicate_params(
                [*(r.trial.configuration for r in scored), defaults]
            )
        ]
    )
    return Replicates(unstarted, is_race=False, unstarted_count=len(unstarted))


def _drop_finalists(block: list[Trial], estimates: Estimates) -> list[Params]:
    """Return the finalists that continue after `block`, the likeliest to be the best first."""
    feasible = [trial.configuration for trial in block if trial.status == "complete"]
    if len(feasible) < 2 or not estimates.has_model:
        return []
    pairs = zip(estimates.compute_best_probabilities(feasible), feasible, strict=True)
    return [c for p, c in sorted(pairs, key=lambda pair: -pair[0]) if p >= MIN_BEST_PROBABILITY]
