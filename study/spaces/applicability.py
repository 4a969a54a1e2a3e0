"""Refusing a space with a value that can never reach a run, or that its geometry fails with."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from core.config.applicability import format_no_effect, list_unused_settings
from core.config.parsing import format_value
from core.config.settings import SWITCH_SETTINGS
from core.utils.errors import InputError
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


def check_geometry_files(space: Space) -> None:
    """Check a user's geometry with each listed value or range's end of its settings and size."""
    for model, file in space.geometry_files.items():
        from core.testing.geometry_contract import check_geometry_file

        points: list[Params] = [{}]
        points += [
            {name: value}
            for name, dimension in space.search.items()
            if name in (*file.setting_names, "box_dim")
            for value in dimension.values or (dimension.low, dimension.high)
        ]
        for point in points:
            check_geometry_file(space.build_settings(point | {"model": model}))


def _find_problems(space: Space) -> Iterator[tuple[str, str]]:
    """Yield a key that names the setting, and the error message."""
    for name, dimension in space.search.items():
        active = [params for params in _list_representative_params(space, name) if name in params]
        if not active:
            yield name, f"{name}: is never searched, because {_format_condition(dimension)}."
        elif not any(name in space.normalize_params(params) for params in active):
            yield name, format_no_effect(name, space.build_settings(active[0]))
    runs = list(map(space.build_settings, _list_representative_params(space)))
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


def _list_representative_params(space: Space, *names: str) -> list[Params]:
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
