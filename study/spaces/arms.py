"""The arms of a design. A factor that applies only at some levels of another is merged with it."""

import itertools
import math
from collections import defaultdict
from typing import Any

from core.config.parsing import format_value
from core.config.settings import SWITCH_SETTINGS
from core.utils.hashing import hash_values
from study.spaces.space import MAX_GRID_SIZE, Params, Space

MAX_ARM_COUNT = 12
"""A block has every arm, so more would leave too few blocks. The factors then stay separate."""


def list_separate_arms(space: Space) -> dict[str, list[Params]]:
    return {name: [{name: x} for x in levels] for name, levels in space.factor_levels.items()}


def list_arms(space: Space) -> dict[str, list[Params]]:
    """Return each factor's levels as params. Merged factors are under the name of the first."""
    levels, arms = space.factor_levels, list_separate_arms(space)
    for names in _group_dependent_factors(space):
        if math.prod(len(levels[name]) for name in names) > MAX_GRID_SIZE:
            continue
        runs = (space.fill_params(cell) for cell in _list_cells(space, names))
        cells = ({name: params[name] for name in names if name in params} for params in runs)
        if len(merged := {hash_values(cell): cell for cell in cells}) <= MAX_ARM_COUNT:
            arms[names[0]] = list(merged.values())
            arms = {name: cells for name, cells in arms.items() if name not in names[1:]}
    return arms


def list_arm_settings(arms: list[Params]) -> list[str]:
    return list(dict.fromkeys(name for arm in arms for name in arm))


def find_arm(arms: list[Params], params: Params) -> int | None:
    """Return the index of the arm that a run or a cell has."""
    return next((i for i, arm in enumerate(arms) if arm and arm.items() <= params.items()), None)


def get_arm_label(space: Space, arm: Params) -> Any:
    """It is the first factor's level, and any other level that differs from having no factor."""
    (_, level), *others = arm.items()
    changes = [
        f"{name}={format_value(value)}"
        for name, value in others
        if value is not None and not (space.search[name].when and value == space.fixed[name])
    ]
    return " + ".join([format_value(level), *changes]) if changes else level


def _list_cells(space: Space, names: list[str]) -> list[Params]:
    rows = itertools.product(*(space.factor_levels[name] for name in names))
    return [dict(zip(names, row, strict=True)) for row in rows]


def _group_dependent_factors(space: Space) -> list[list[str]]:
    """In a group, a factor follows those that it depends on."""
    factors = list(space.factor_levels)
    conditions = {name for dimension in space.search.values() for name in dimension.when}
    switches = [name for name in factors if name in (*conditions, *SWITCH_SETTINGS)]
    if len(factors) < 2 or math.prod(len(space.factor_levels[k]) for k in switches) > MAX_GRID_SIZE:
        return []
    cells = _list_cells(space, switches)
    active_sets = [space.fill_params(cell).keys() & set(factors) for cell in cells]
    groups: list[set[str]] = []
    for switch in switches:
        by_others = defaultdict(list)
        for cell, active in zip(cells, active_sets, strict=True):
            by_others[hash_values(cell | {switch: None})].append(active)
        group = {switch}.union(*(set.union(*s) - set.intersection(*s) for s in by_others.values()))
        group = group.union(*(other for other in groups if other & group))
        groups = [other for other in groups if not other & group] + [group]
    return [
        sorted(group, key=lambda k: (-sum(k in active for active in active_sets), factors.index(k)))
        for group in groups
        if len(group) > 1
    ]
