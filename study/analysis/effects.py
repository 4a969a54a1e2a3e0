"""The effects of a study's factors, from the runs of its factorial, which are never pruned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from core.evaluation import registry
from core.migrations import OBSOLETE_EPISODE_FACTORS, OBSOLETE_EPISODE_REASON
from core.utils.arrays import Array
from core.utils.hashing import hash_values
from study.analysis.geometry_effects import compare_geometries, mask_scale_dependent_outcomes
from study.analysis.interactions import Interaction, find_interactions
from study.analysis.level_comparison import (
    BLOCK_TERM,
    Effect,
    Observations,
    compare_levels,
    compute_mean_interval,
    describe_level,
)
from study.search.design import Design
from study.search.linear_model import INAPPLICABLE
from study.search.planner import index_runs
from study.search.tuning import get_factor_terms
from study.spaces.space import EVALUATION_SETTINGS, Space
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

MIN_FEASIBLE_SHARE = 0.5
SPLITS = ("dev", "test")
BETA_METRIC = "dev/hypernym/thesis_rule/mrr"
"""What `beta` is judged by. It changes only the thesis's hypernym rule."""


@dataclass(frozen=True)
class EffectAnalysis:
    effects: list[Effect] = field(default_factory=list)
    interactions: list[Interaction] = field(default_factory=list)
    geometry_effects: dict[str, list[Effect]] = field(default_factory=dict)
    """See `compare_geometries`."""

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
    blocks = [
        [runs[key] for key in map(hash_values, block) if key in runs]
        for block in Design.from_json(repository.attributes.get("design")).list_factorial_runs(
            space
        )
    ]
    return analyze_blocks(space, blocks if space.factor_levels else [list(trials)])


def analyze_blocks(space: Space, blocks: list[list[Trial]]) -> EffectAnalysis:
    """A run that several blocks have, because it has no seed, counts once.

    If every cell has several seeds, the blocks share them, so the seeds are the random blocks.
    """
    labelled = {
        trial.run_key: (trial, trial.settings.seed if len(space.seeds) > 1 else index)
        for index, block in enumerate(blocks)
        for trial in block
        if trial.state == "complete"
    }
    trials = [trial for trial, _ in labelled.values()]
    terms = get_factor_terms(space, trials) | {BLOCK_TERM: [b for _, b in labelled.values()]}
    metrics = _list_metrics(space, trials)
    values = np.array([[_get_value(trial, name) for name in metrics] for trial in trials])
    data = Observations(terms, metrics, values.reshape(len(trials), len(metrics)))
    infeasible, is_usable = _find_infeasible_levels(space, data, trials)
    usable, effects = data.select_rows(is_usable), []
    for name, levels in space.factor_levels.items():
        feasible = [level for level in levels if (name, level) not in infeasible]
        applicable = usable.select_rows(~usable.has_level(name, INAPPLICABLE))
        rows = compare_levels(applicable, name, feasible, space.objective[0])
        if len(feasible) == 1:
            rows = [replace(row, outcome="best") if row.run_count > 1 else row for row in rows]
        if name == "model":
            rows = mask_scale_dependent_outcomes(space, rows)
        for level in (level for level in levels if level not in feasible):
            rows += [replace(e, outcome="infeasible") for e in describe_level(data, name, level)]
        if reason := _find_reason_not_to_compare(name, trials):
            rows = [
                replace(e, outcome="unknown", detectable_difference=None, reason=reason)
                for e in rows
            ]
        effects += sorted(rows, key=lambda row: levels.index(row.level))
    factors = [
        name for name in space.factor_levels if not _find_reason_not_to_compare(name, trials)
    ]
    pairs = [(a, b) for index, b in enumerate(factors) for a in factors[index + 1 :]]
    interactions = find_interactions(usable, space.objective[0], pairs)
    trials = [trial for trial, keep in zip(trials, is_usable, strict=True) if keep]
    if (beta_data := _build_beta_observations(space, trials)) is not None:
        effects += compare_levels(beta_data, "beta", space.fixed["beta"], BETA_METRIC)
        by_run = replace(beta_data, terms=beta_data.terms | _repeat_terms(space, usable))
        interactions += find_interactions(by_run, BETA_METRIC, [("beta", f) for f in factors])
    return EffectAnalysis(effects, interactions, compare_geometries(space, usable, trials))


def _find_reason_not_to_compare(name: str, trials: list[Trial]) -> str:
    if name in EVALUATION_SETTINGS:
        return "its levels are scored on different items"
    is_obsolete = name in OBSOLETE_EPISODE_FACTORS and any(t.has_obsolete_episodes for t in trials)
    return OBSOLETE_EPISODE_REASON if is_obsolete else ""


def _list_metrics(space: Space, trials: list[Trial]) -> list[str]:
    """Those of each `beta` are the levels of that setting instead."""
    available = {name for trial in trials for name in trial.metrics}
    names = [name.removeprefix("dev/") for name in registry.list_dev_metrics((), True)]
    names += [name for name in registry.METRICS if name not in names]
    full_names = (f"{split}/{name}" for split in SPLITS for name in names)
    return list(dict.fromkeys([*space.objective, *filter(available.__contains__, full_names)]))


def _get_value(trial: Trial, name: str) -> float:
    """Overlapping regions inflate the hierarchy score, so it counts only in a feasible run."""
    is_inflated = name.endswith("/hierarchy/score") and not trial.is_feasible
    return np.nan if is_inflated else trial.metrics.get(name, np.nan)


def _find_infeasible_levels(
    space: Space, data: Observations, trials: list[Trial]
) -> tuple[set[tuple[str, Any]], Array]:
    """Return the (setting, level) pairs, and the mask of the runs that have none of them.

    The worst are removed first, so that their runs do not count against other factors' levels.
    """
    violations = np.array([trial.constraint_violation for trial in trials])
    is_usable = np.ones(len(trials), bool)
    masks = {
        (k, x): data.has_level(k, x) for k, levels in space.factor_levels.items() for x in levels
    }
    infeasible: set[tuple[str, Any]] = set()
    while True:
        rows = {key: mask & is_usable for key, mask in masks.items()}
        shares = {key: _estimate_feasible_share(violations[mask]) for key, mask in rows.items()}
        if (lowest := min(shares.values(), default=1)) >= MIN_FEASIBLE_SHARE:
            return infeasible, is_usable
        for key in (key for key, share in shares.items() if share == lowest):
            infeasible.add(key)
            is_usable &= ~masks[key]


def _estimate_feasible_share(violations: Array) -> float:
    """Return 1 unless there is evidence: no feasible run of several, or a significant violation."""
    _, low, _ = compute_mean_interval(violations.tolist())
    is_evident = low is not None and (low > 0 or (violations > 0).all())
    return float((violations <= 0).mean()) if is_evident else 1


def _build_beta_observations(space: Space, trials: list[Trial]) -> Observations | None:
    """Every run scores every `beta`, so each run is a block."""
    betas = space.fixed["beta"]
    if len(betas) < 2 or (trials and not any(t.settings.is_applicable("beta") for t in trials)):
        return None
    names = [metric.name for metric in registry.list_task_metrics("hypernym")]

    def list_names(variant: str) -> list[str]:
        return [f"{split}/{registry.add_variant(n, variant)}" for split in SPLITS for n in names]

    names_by_beta = [list_names(registry.get_beta_variant(beta)) for beta in betas]
    values = [
        [t.metrics.get(name, np.nan) for name in row] for t in trials for row in names_by_beta
    ]
    return Observations(
        {"beta": betas * len(trials), BLOCK_TERM: [i for i in range(len(trials)) for _ in betas]},
        list_names(registry.THESIS_VARIANT),
        np.reshape(values, (-1, len(names_by_beta[0]))),
    )


def _repeat_terms(space: Space, data: Observations) -> dict[str, Any]:
    """Return the factors' levels for the rows of `_build_beta_observations`."""
    betas = space.fixed["beta"]
    return {name: [x for x in data.terms[name] for _ in betas] for name in space.factor_levels}
