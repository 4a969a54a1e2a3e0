"""The effects of a study's factors, from the runs of its factorial, which are never pruned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from core.evaluation import registry
from core.migrations import OBSOLETE_EPISODE_FACTORS, OBSOLETE_EPISODE_REASON
from core.utils.arrays import Array
from core.utils.hashing import hash_values
from study.analysis.beta_effects import BETA_METRIC, SPLITS, build_beta_observations
from study.analysis.comparability import find_reason_not_to_compare
from study.analysis.geometry_effects import compare_geometries
from study.analysis.interactions import Interaction, find_interactions
from study.analysis.level_comparison import (
    MIN_BLOCK_COUNT,
    Comparison,
    Contrast,
    Effect,
    compare_levels,
    describe_level,
    describe_method,
)
from study.analysis.observations import Observations
from study.search.design import Design
from study.search.linear_model import BLOCK_TERM, INAPPLICABLE
from study.search.planner import index_runs
from study.search.tuning import get_factor_terms
from study.spaces.arms import find_arm, get_arm_label, list_arm_settings, list_arms
from study.spaces.space import Params, Space
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

MIN_UNUSABLE_SHARE = 0.8
"""A level with this share of failed or infeasible runs is left out of every comparison."""


@dataclass(frozen=True)
class EffectAnalysis:
    effects: list[Effect] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)
    interactions: list[Interaction] = field(default_factory=list)
    geometry_effects: dict[str, list[Effect]] = field(default_factory=dict)
    """See `compare_geometries`."""
    method: str = ""
    """For a paper's methods section."""

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(effect.setting for effect in self.effects))

    def list_geometry_effects(self) -> list[Effect]:
        return [effect for effects in self.geometry_effects.values() for effect in effects]

    def get_effects(self, setting: str, metric: str) -> list[Effect]:
        return [e for e in self.effects if (e.setting, e.metric) == (setting, metric)]


def analyze_study(repository: StudyRepository, trials: Sequence[Trial]) -> EffectAnalysis:
    space, runs = repository.space, index_runs(trials)
    if not space.factors:
        return EffectAnalysis()
    design = Design.from_json(repository.attributes.get("design"))
    blocks = [
        [runs[key] for key in map(hash_values, block) if key in runs]
        for block in design.list_factorial_runs(space)
    ]
    return analyze_blocks(space, blocks if space.factor_levels else [list(trials)])


def analyze_blocks(space: Space, blocks: list[list[Trial]]) -> EffectAnalysis:
    data = _build_observations(space, blocks)
    arms = {
        name: cells
        for name, cells in list_arms(space).items()
        if len(list_arm_settings(cells)) > 1 and not _has_obsolete_factor(data, cells)
    }
    views = {name: _view_factor(space, data, arms, name) for name in space.factor_levels}
    excluded, is_usable = _find_unusable_levels(data.trials, views)
    usable = data.select_rows(is_usable).impute_worst_values()
    effects, contrasts = list[Effect](), list[Contrast]()
    for name, (all_runs, levels) in views.items():
        runs, _ = _view_factor(space, usable, arms, name)
        find_reason = partial(find_reason_not_to_compare, space, data.trials, name)
        remaining = [level for level in levels if (name, level) not in excluded]
        runs = runs.select_rows(~runs.has_level(name, INAPPLICABLE))
        comparison = _compare_factor(runs, name, remaining, space.objective, find_reason)
        rows = comparison.effects + [
            effect
            for level in levels
            if level not in remaining
            for effect in _describe_unusable_level(all_runs, name, level)
        ]
        rows = [_mask_effect(effect, find_reason(effect.metric)) for effect in rows]
        effects += sorted(rows, key=lambda row: levels.index(row.level))
        contrasts += _list_all_pairs(comparison, name, levels, data.metrics)
    factors = [
        name
        for name in space.factor_levels
        if not find_reason_not_to_compare(space, data.trials, name, space.objective[0])
    ]
    interactions = find_interactions(usable, space.objective[0], [*combinations(factors[::-1], 2)])
    if (beta_data := build_beta_observations(space, usable)) is not None:
        betas, by_run = space.fixed["beta"], beta_data.replace_terms([*space.factor_levels], {})
        comparison = compare_levels(by_run, "beta", betas, space.objective)
        effects += sorted(comparison.effects, key=lambda row: row.level)
        contrasts += _list_all_pairs(comparison, "beta", betas, beta_data.metrics)
        interactions += find_interactions(beta_data, BETA_METRIC, [("beta", f) for f in factors])
    method = describe_method(space.objective, has_folds=len(space.dev_folds) > 1)
    return EffectAnalysis(
        effects, contrasts, interactions, compare_geometries(space, usable), method
    )


def _build_observations(space: Space, blocks: list[list[Trial]]) -> Observations:
    """A run that several blocks have, because it has no seed, counts once.

    If every cell has several seeds, the design's blocks share them, so each seed is a block.
    """
    labelled = {
        trial.run_key: (trial, trial.settings.seed if len(space.seeds) > 1 else index)
        for index, block in enumerate(blocks)
        for trial in block
        if trial.state in ("complete", "failed")
    }
    trials = [trial for trial, _ in labelled.values()]
    terms = get_factor_terms(space, trials) | {BLOCK_TERM: [b for _, b in labelled.values()]}
    # Those of each `beta` are the levels of that setting instead.
    names = [name.removeprefix("dev/") for name in registry.list_dev_metrics((), True)]
    full_names = (f"{split}/{name}" for split in SPLITS for name in (*names, *registry.METRICS))
    available = {name for trial in trials for name in trial.metrics}
    metrics = dict.fromkeys([*space.objective, *filter(available.__contains__, full_names)])
    return Observations.from_trials(trials, terms, list(metrics))


def _has_obsolete_factor(data: Observations, arms: list[Params]) -> bool:
    """Merging it would make the other factors unknown too."""
    is_merged = not set(OBSOLETE_EPISODE_FACTORS).isdisjoint(list_arm_settings(arms))
    return is_merged and any(trial.has_obsolete_episodes for trial in data.trials)


def _view_factor(
    space: Space, data: Observations, arms: dict[str, list[Params]], name: str
) -> tuple[Observations, list[Any]]:
    """Return the runs with a term for each set of arms, and the levels of the factor `name`.

    A factor that is merged into another's arms is also compared alone, where it applies.
    """
    levels = space.factor_levels[name]
    for first, cells in arms.items():
        if name not in (merged_names := list_arm_settings(cells))[1:]:
            labels = [get_arm_label(space, cell) for cell in cells]
            column = [labels[find_arm(cells, trial.params) or 0] for trial in data.trials]
            data = data.replace_terms(merged_names, {first: column})
            levels = labels if first == name else levels
    return data, levels


def _find_unusable_levels(
    trials: list[Trial], views: dict[str, tuple[Observations, list[Any]]]
) -> tuple[set[tuple[str, Any]], Array]:
    """Return the (setting, level) pairs, and the mask of the runs that have none of them.

    The worst are removed first, so that their runs do not count against other factors' levels.
    """
    masks = {(k, x): data.has_level(k, x) for k, (data, levels) in views.items() for x in levels}
    is_unusable = np.array([trial.status != "complete" for trial in trials], bool)
    is_kept, excluded = np.ones(len(trials), bool), set[tuple[str, Any]]()
    while shares := {
        key: runs.mean()
        for key, mask in masks.items()
        if (runs := is_unusable[mask & is_kept]).sum() >= MIN_BLOCK_COUNT
        and runs.mean() >= MIN_UNUSABLE_SHARE
    }:
        for key in (key for key, share in shares.items() if share == max(shares.values())):
            excluded.add(key)
            is_kept &= ~masks[key]
    return excluded, is_kept


def _compare_factor(
    runs: Observations,
    name: str,
    levels: list[Any],
    objective: list[str],
    find_reason: Callable[[str], str],
) -> Comparison:
    """The only usable level is the best. A metric that has a reason is not tested."""
    skipped = [metric for metric in runs.metrics if find_reason(metric)]
    comparison = compare_levels(runs, name, levels, objective, skipped)
    if len(levels) != 1:
        return comparison
    effects = comparison.effects
    return Comparison([replace(e, outcome="best") if e.margin else e for e in effects])


def _describe_unusable_level(data: Observations, name: str, level: Any) -> list[Effect]:
    """It has no mean of a metric that some of its runs lack, as that would favour it."""
    trials = data.select_rows(data.has_level(name, level)).trials
    errors = [trial.outcome.reason for trial in trials if trial.state == "failed"]
    effects = [
        replace(e, mean=None) if e.run_count < len(trials) else e
        for e in describe_level(data, name, level)
    ]
    if 2 * len(errors) > len(trials):
        return [replace(effect, outcome="failed", reason=errors[0]) for effect in effects]
    return [replace(effect, outcome="infeasible") for effect in effects]


def _mask_effect(effect: Effect, reason: str) -> Effect:
    """A level can be infeasible without being compared, unless its episodes were at fault."""
    is_infeasible = effect.outcome == "infeasible" and reason != OBSOLETE_EPISODE_REASON
    is_kept = not reason or is_infeasible or effect.outcome == "failed"
    return effect if is_kept else replace(effect, outcome="unknown", reason=reason)


def _list_all_pairs(
    comparison: Comparison, name: str, levels: list[Any], metrics: list[str]
) -> list[Contrast]:
    tested = {(c.level_a, c.level_b, c.metric): c for c in comparison.contrasts}
    keys = ((a, b, metric) for (a, b), metric in product(combinations(levels, 2), metrics))
    return [tested.get(key) or Contrast(name, *key) for key in keys]
