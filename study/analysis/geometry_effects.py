"""Geometries compared at equal sizes: at each `box_dim`, and at each number of parameters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.evaluation.registry import PARAMETER_COUNT, SCALE_DEPENDENT_METRICS
from study.analysis.level_comparison import BLOCK_TERM, Effect, Observations, compare_levels
from study.search.linear_model import INAPPLICABLE
from study.spaces.space import Space
from study.storage.trial import Trial

SIZE_NAMES = ("box_dim", "parameters per sense")


def mask_scale_dependent_outcomes(space: Space, effects: list[Effect]) -> list[Effect]:
    """Each geometry has its own scale of containment, so a higher mean of it proves nothing."""
    return [
        replace(effect, outcome="unknown", detectable_difference=None)
        if effect.metric in SCALE_DEPENDENT_METRICS and space.has_several_containment_scales
        else effect
        for effect in effects
    ]


def compare_geometries(
    space: Space, data: Observations, trials: Sequence[Trial]
) -> dict[str, list[Effect]]:
    """Return the effects of `model` by the name of the size that is held equal.

    Their `setting` is that size with its value, such as `box_dim 8`. `trials` are `data`'s rows.
    """
    if not {"model", "box_dim"} <= space.factor_levels.keys():
        return {}
    sizes: tuple[list[Any], ...] = (
        [t.settings.box_dim if t.settings.is_applicable("box_dim") else None for t in trials],
        [trial.metrics.get(PARAMETER_COUNT) for trial in trials],
    )
    comparisons = {
        name: [
            replace(effect, setting=f"{name} {value:g}")
            for value in sorted(set(filter(None, values)))
            for effect in _compare_models(space, data.select_rows([v == value for v in values]))
        ]
        for name, values in zip(SIZE_NAMES, sizes, strict=True)
    }
    return {name: effects for name, effects in comparisons.items() if effects}


def _compare_models(space: Space, data: Observations) -> list[Effect]:
    """A subset has too few runs of each block, so the seeds' variance is part of the error."""
    models = [model for model in space.factor_levels["model"] if model in data.terms["model"]]
    if len(models) < 2:
        return []
    constant: list[Any] = [INAPPLICABLE] * len(data.values)
    data = replace(data, terms=data.terms | {BLOCK_TERM: constant, "box_dim": constant})
    return mask_scale_dependent_outcomes(
        space, compare_levels(data, "model", models, space.objective[0])
    )
