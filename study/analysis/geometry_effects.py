"""Geometries compared at equal sizes: at each `box_dim`, and at each number of parameters."""

from dataclasses import replace
from typing import Any

from core.evaluation.registry import PARAMETER_COUNT
from study.analysis.comparability import find_untestable_metrics
from study.analysis.level_comparison import Effect, compare_levels
from study.analysis.observations import Observations
from study.spaces.space import Space

SIZE_NAMES = ("box_dim", "parameters per sense")


def compare_geometries(space: Space, data: Observations) -> dict[str, list[Effect]]:
    """Return the effects of `model` by the name of the size that is held equal.

    Their `setting` is that size with its value, such as `box_dim 8`.
    """
    if not {"model", "box_dim"} <= space.factor_levels.keys():
        return {}
    cells = [*zip(data.terms["model"], data.terms["box_dim"], strict=True)]
    counts = {
        c: t.metrics.get(PARAMETER_COUNT)
        for c, t in zip(cells, data.trials, strict=True)
        if t.metrics
    }
    sizes: tuple[list[Any], ...] = (
        [trial.params.get("box_dim") for trial in data.trials],
        [*map(counts.get, cells)],
    )
    comparisons = {
        name: [
            replace(effect, setting=f"{name} {value:g}")
            for value in sorted(set(filter(None, values)))
            for effect in _compare_models(space, data, cells, [v == value for v in values])
        ]
        for name, values in zip(SIZE_NAMES, sizes, strict=True)
    }
    return {name: effects for name, effects in comparisons.items() if effects}


def _compare_models(
    space: Space, data: Observations, cells: list[tuple[Any, Any]], has_size: list[bool]
) -> list[Effect]:
    """The runs of other sizes stay in the model, as levels of their own, to estimate the blocks."""
    labels = [cell[0] if is_equal else cell for cell, is_equal in zip(cells, has_size, strict=True)]
    if len(models := [model for model in space.factor_levels["model"] if model in labels]) < 2:
        return []
    data = data.replace_terms(["box_dim"], {"model": labels})
    skipped = [*find_untestable_metrics(space, data.trials, ["model"], data.metrics)]
    effects = compare_levels(data, "model", models, space.objective, skipped).effects
    return sorted(effects, key=lambda effect: models.index(effect.level))
