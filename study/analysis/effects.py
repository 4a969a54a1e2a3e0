"""The effects of a study's factors, from the runs of its factorial, which are never pruned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from core.config.data_settings import HELD_OUT_SPLITS
from core.evaluation import registry
from core.migrations import OBSOLETE_EPISODE_REASON
from core.utils.arrays import Array
from core.utils.hashing import hash_values
from study.analysis.beta_effects import BETA_METRIC, build_beta_observations
from study.analysis.comparability import find_untestable_metrics
from study.analysis.geometry_effects import compare_geometries
from study.analysis.interactions import Interaction, find_interactions
from study.analysis.level_comparison import (
    MIN_RUN_COUNT,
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
    confounded = {name for trial in data.trials for name in trial.confounded_settings}
    arms = {  # A confounded factor would make the one that it is merged with unknown too.
        name: cells
        for name, cells in list_arms(space).items()
        if len(names := list_arm_settings(cells)) > 1 and confounded.isdisjoint(names)
    }
    views = {name: _view_factor(space, data, arms, name) for name in space.factor_levels}
    reasons = {
        name: find_untestable_metrics(
            space, data.trials, list_arm_settings(arms.get(name, [])) or [name], data.metrics
        )
        for name in views
    }
    excluded, is_usable = _find_unusable_levels(data.trials, views)
    usable, objective = data.select_rows(is_usable), space.objective[0]
    factors = [name for name in views if objective not in reasons[name]]
    interactions = find_interactions(usable, objective, [*combinations(factors[::-1], 2)])
    usable = replace(usable, interactions=[(i.setting, i.other) for i in interactions])
    usable, effects, contrasts = usable.impute_worst_values(), list[Effect](), list[Contrast]()
    for name, (all_runs, levels) in views.items():
        runs, _ = _view_factor(space, usable, arms, name)
        runs = runs.select_rows(~runs.has_level(name, INAPPLICABLE))
        remaining = [level for level in levels if (name, level) not in excluded]
        comparison = compare_levels(runs, name, remaining, space.objective, [*reasons[name]])
        rows = [  # The only usable level is the best.
            replace(e, outcome="best")
            if len(remaining) == 1 and e.run_count >= MIN_RUN_COUNT
            else e
            for e in comparison.effects
        ]
        for level in (level for level in levels if level not in remaining):
            rows += _describe_unusable_level(
                all_runs.select_rows(excluded[name, level]), name, level
            )
        rows = [_mask_effect(effect, reasons[name].get(effect.metric, "")) for effect in rows]
        effects += sorted(rows, key=lambda row: levels.index(row.level))
        contrasts += _list_all_pairs(comparison, name, levels, data.metrics)
    if (beta_data := build_beta_observations(space, usable)) is not None:
        betas, by_run = space.fixed["beta"], beta_data.replace_terms([*space.factor_levels], {})
        comparison = compare_levels(by_run, "beta", betas, space.objective)
        effects += sorted(comparison.effects, key=lambda row: row.level)
        contrasts += _list_all_pairs(comparison, "beta", betas, beta_data.metrics)
        interactions += find_interactions(beta_data, BETA_METRIC, [("beta", f) for f in factors])
    method = describe_method(space.objective, has_folds=len({t.dev_fold for t in data.trials}) > 1)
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
    full_names = (
        f"{split}/{name}" for split in HELD_OUT_SPLITS for name in (*names, *registry.METRICS)
    )
    available = {name for trial in trials for name in trial.metrics}
    metrics = dict.fromkeys([*space.objective, *filter(available.__contains__, full_names)])
    return Observations.from_trials(trials, terms, list(metrics))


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
) -> tuple[dict[tuple[str, Any], Array], Array]:
    """Return the mask of the runs that show each such level to be so, and that of all other runs.

    Most of its runs failed or were infeasible. The worst levels are removed first, so that their
    runs do not count against other factors' levels.
    """
    masks = {(k, x): data.has_level(k, x) for k, (data, levels) in views.items() for x in levels}
    is_unusable = np.array([trial.status != "complete" for trial in trials], bool)
    is_kept, excluded = np.ones(len(trials), bool), {}
    while shares := {
        key: runs.mean()
        for key, mask in masks.items()
        if (runs := is_unusable[mask & is_kept]).sum() >= MIN_RUN_COUNT and runs.mean() > 0.5
    }:
        worst = {key: masks[key] & is_kept for key in shares if shares[key] == max(shares.values())}
        level_counts = np.sum([*worst.values()], 0)
        for key, mask in worst.items():
            excluded[key] = own_runs if (own_runs := mask & (level_counts == 1)).any() else mask
        is_kept &= level_counts == 0
    return excluded, is_kept


def _describe_unusable_level(runs: Observations, name: str, level: Any) -> list[Effect]:
    """It has no mean of a metric that some of its runs lack, as that would favour it."""
    statuses = [trial.status for trial in runs.trials]
    changes: dict[str, Any] = {"outcome": "infeasible"}
    if statuses.count("failed") > statuses.count("infeasible"):
        changes = {
            "outcome": "failed",
            "reason": runs.trials[statuses.index("failed")].outcome.reason,
        }
    return [
        replace(effect, mean=None if effect.missing_count else effect.mean, **changes)
        for effect in describe_level(runs, name, level)
    ]


def _mask_effect(effect: Effect, reason: str) -> Effect:
    """A level can be infeasible without being compared, unless its episodes are obsolete."""
    is_infeasible = effect.outcome == "infeasible" and reason != OBSOLETE_EPISODE_REASON
    is_kept = not reason or is_infeasible or effect.outcome == "failed"
    return effect if is_kept else replace(effect, outcome="unknown", reason=reason)


def _list_all_pairs(
    comparison: Comparison, name: str, levels: list[Any], metrics: list[str]
) -> list[Contrast]:
    tested = {(c.level_a, c.level_b, c.metric): c for c in comparison.contrasts}
    keys = ((a, b, metric) for (a, b), metric in product(combinations(levels, 2), metrics))
    return [tested.get(key) or Contrast(name, *key) for key in keys]
