"""Refusing a space with a value that can never reach a run, or that its geometry fails with."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from core.config.applicability import format_no_effect, list_unused_settings
from core.config.parsing import format_value
from core.config.settings import SWITCH_SETTINGS, Settings
from core.utils.errors import InputError
from core.utils.hashing import hash_values
from study.spaces.dimension import Dimension
from study.spaces.space import Params, Space
from study.spaces.space_file import SpaceSource, describe_source, load_space


def check_space_applies(space: Space, source: SpaceSource, overrides: dict[str, Any]) -> None:
    """`--set` may disable the file's settings, as `train_layers=0` disables its `encoder_lr`."""
    problems = dict(_find_problems(space))
    if problems and overrides:
        with contextlib.suppress(InputError):  # The file may be incomplete without them.
            in_file = dict(_find_problems(load_space(source, {}, space.defaults)))
            problems = {k: text for k, text in problems.items() if k in in_file or k in overrides}
    if problems:
        raise InputError(f"{describe_source(source)}: {next(iter(problems.values()))}")


def list_component_runs(space: Space, setting: str) -> Iterator[Settings]:
    """Yield runs of each user's class, with each listed value or range's end of its settings."""
    for value, file in space.component_files.get(setting, {}).items():
        points: list[Params] = [{}]
        points += [
            {name: level}
            for name, dimension in space.search.items()
            if name in (*file.setting_names, "box_dim", "n_c", "model")
            for level in dimension.values or (dimension.low, dimension.high)
        ]
        distinct = {hash_values(point | {setting: value}): point for point in points}
        yield from (space.build_settings(point | {setting: value}) for point in distinct.values())


def check_geometry_files(space: Space) -> None:
    for settings in list_component_runs(space, "model"):
        from core.testing import contracts, geometry_contract

        geometry_contract.check_geometry_file(settings)
        if settings.is_applicable("n_c") and {"n_c", "strategy", "rivals"} & {*space.factors}:
            check = geometry_contract.check_loss_reads_which_pairs_are_compared
            contracts.require_checks(settings.model, [check], settings)


def _find_problems(space: Space) -> Iterator[tuple[str, str]]:
    """Yield a key that names the setting, and the error message."""
    for name, dimension in space.search.items():
        active = [params for params in list_representative_params(space, name) if name in params]
        if not active:
            yield name, f"{name}: is never searched, because {_format_condition(dimension)}."
        elif not any(name in space.normalize_params(params) for params in active):
            yield name, format_no_effect(name, space.build_settings(active[0]))
    runs = list(map(space.build_settings, list_representative_params(space)))
    changed = {name: v for name, v in space.fixed.items() if v != space.defaults.get(name)}
    for name in list_unused_settings(changed, runs):
        yield name, format_no_effect(name, runs[0])
    for point in space.start:
        params = space.fill_params(point)
        for name in sorted(point.keys() - params.keys()):
            if space.search[name].is_active(space.fixed | params):
                message = format_no_effect(name, space.build_settings(params))
            else:
                message = f"{name}: has no effect, because {_format_condition(space.search[name])}."
            yield f"start: {name}", f"start: {message}"


def list_representative_params(space: Space, *names: str) -> list[Params]:
    """Return a configuration for each way in which `names` and other settings can apply."""

    def reduce_range(name: str, dimension: Dimension) -> Dimension:
        """A range is represented by its ends and by the values that conditions name."""
        if dimension.values is not None:
            return dimension
        named = [v for d in space.search.values() for v in d.when.get(name, ()) if v in dimension]
        return replace(dimension, values=[dimension.low, dimension.high, *named])

    search = {name: reduce_range(name, dimension) for name, dimension in space.search.items()}
    return replace(space, search=search).list_combinations((*SWITCH_SETTINGS, *names))


def _format_condition(dimension: Dimension) -> str:
    return "it needs " + " and ".join(
        f"`{name}: {' or '.join(map(format_value, values))}`"
        for name, values in dimension.when.items()
    )
