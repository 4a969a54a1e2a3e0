"""Reading a Space from YAML."""

import graphlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import search_spaces
from core.config.components import COMPONENT_KINDS, list_containment_scales
from core.config.data_settings import get_term_defaults
from core.config.parsing import SettingParser
from core.config.settings import (
    CROSS_CHECKED_SETTINGS,
    HIERARCHY_SCORE,
    INPUT_SETTINGS,
    Settings,
    get_setting_fields,
)
from core.evaluation.registry import (
    check_objective,
    check_selection_metric,
)
from core.utils.errors import InputError, suggest_name
from core.utils.text import read_text
from core.utils.yaml_parser import MAX_YAML_BYTES, normalize_keys, parse_yaml
from study.spaces.dimension import Dimension, parse_dimension
from study.spaces.experiment import parse_count, parse_experiment, parse_objective
from study.spaces.space import DEFAULT_SAMPLER, Params, Space

BUNDLED_DIRECTORY = Path(search_spaces.__file__).resolve().parent
SPACE_KEYS = (
    "description", "trials", "time", "objective", "prune", "fixed", "search", "start", "factors",
    "seed_count", "replicate", "sampler",
)  # fmt: skip
DERIVED_DEFAULTS = ("dev_fold", "max_false_containment")
"""These depend on the space, unless a stored study has a value for them."""
MAX_TRIALS = 100_000
MAX_DATA_VARIANTS = 64
SECONDS_PER_UNIT = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
SpaceSource = Path | dict[str, Any]
"""A file, or its content, whose paths are then relative to the working directory."""


def list_bundled_spaces() -> list[str]:
    return sorted(path.stem for path in BUNDLED_DIRECTORY.glob("*.yaml"))


def find_space_file(name: str) -> Path:
    path, bundled = Path(name).expanduser(), list_bundled_spaces()
    if path.is_file():
        return path
    if name.lower() in bundled:
        return BUNDLED_DIRECTORY / f"{name.lower()}.yaml"
    raise InputError(
        f"--space {name}: not a file or a bundled space.{suggest_name(name, bundled)} "
        f"The bundled ones are {', '.join(bundled)}."
    )


def parse_duration(text: object) -> float:
    """Return seconds."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", str(text).strip().lower())
    if not match or match[2] not in SECONDS_PER_UNIT or not float(match[1]):
        raise InputError(f"time: write a duration such as 90s, 20m, 4h or 2d, not {text!r}.")
    return float(match[1]) * SECONDS_PER_UNIT[match[2]]


def load_space(
    source: SpaceSource,
    overrides: dict[str, Any] | None = None,
    defaults: dict[str, Any] | None = None,
    default_sampler: str = DEFAULT_SAMPLER,
) -> Space:
    """`overrides` take precedence over the source, and their paths are from the working directory.

    `defaults` override the current defaults.
    """
    if isinstance(source, Path):
        document = parse_yaml(read_text(source, MAX_YAML_BYTES), source)
        base_directory = source.absolute().parent
    else:
        document, base_directory = source, Path.cwd()
    with _prefix_errors(source):
        sections = {k: v for k, v in _parse_mapping(document, "the file").items() if v is not None}
        parser = SettingParser(base_directory).add_components(
            {setting: _list_raw_values(sections, setting) for setting in COMPONENT_KINDS}
        )
        declared_names = parser.user_fields.keys()
    overrides = normalize_keys(overrides or {}, "--set")
    parser = replace(parser, base_directory=Path.cwd())
    parser = parser.add_components({name: [value] for name, value in overrides.items()})
    overrides = parser.parse_overrides(overrides)
    removed_names = declared_names - parser.user_fields.keys()
    with _prefix_errors(source):
        parser = replace(
            parser,
            base_directory=base_directory,
            ignored_names=frozenset({*overrides, *removed_names}),
        )
        defaults = Settings().to_json() | dict.fromkeys(DERIVED_DEFAULTS) | (defaults or {})
        return _parse_space({"sampler": default_sampler} | sections, parser, overrides, defaults)


def describe_source(source: SpaceSource) -> str:
    return str(source) if isinstance(source, Path) else "space"


@contextmanager
def _prefix_errors(source: SpaceSource) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{describe_source(source)}: {error}") from None


def _list_raw_values(sections: dict[str, Any], setting: str) -> list[Any]:
    """Those of a component are read first, because a user's class adds settings."""
    fixed, searched = (
        _parse_mapping(sections.get(k, {}), k).get(setting) for k in ("fixed", "search")
    )
    if isinstance(searched, dict):
        searched = normalize_keys(searched, setting).get("values")
    return [fixed, *(searched if isinstance(searched, list) else [searched])]


def _parse_mapping(node: Any, name: str) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise InputError(f"{name}: must be lines of `key: value`, not {node!r:.60}.")
    return normalize_keys(node, name)


def _parse_settings_section(node: Any, name: str, parser: SettingParser) -> dict[str, Any]:
    """Return the raw values by setting name."""
    items = _parse_mapping(node, name).items()
    return {parser.parse_name(k): value for k, value in items if k not in parser.ignored_names}


def _parse_space(
    sections: dict[str, Any],
    parser: SettingParser,
    overrides: dict[str, Any],
    defaults: dict[str, Any],
) -> Space:
    _check_section_names(sections)
    trials = parse_count("trials", sections.get("trials", 24), MAX_TRIALS)
    if not isinstance(prune := sections.get("prune", True), bool):
        raise InputError(f"prune: must be true or false, not {prune!r}.")
    fixed, search = (
        _parse_settings_section(sections.get(name, {}), name, parser)
        for name in ("fixed", "search")
    )
    if "dev_fold" in search:
        raise InputError(
            "dev_fold: a search would choose the easiest fold. Move it to `fixed`, or remove it, "
            "so that blocks and replicates get the folds round-robin."
        )
    fixed = {name: parser.parse_value(name, node) for name, node in fixed.items()}
    search = {name: parse_dimension(name, node, parser) for name, node in search.items()}
    for name in fixed:
        if name in search and not search[name].when:
            raise InputError(f"{name}: is under both `fixed` and `search`. Remove one.")
    if betas := search.pop("beta", None):  # Every trial evaluates all its values.
        fixed["beta"] = sorted({beta for values in betas.values or () for beta in values})
    fixed_model = (defaults | fixed | overrides)["model"]
    models = search["model"].values or [] if "model" in search else [fixed_model]
    compares_regions = len(list_containment_scales(models, parser.component_files)) > 1
    term_defaults = get_term_defaults(fixed | search | overrides)
    objective = parse_objective(sections.get("objective"), compares_regions)
    selection = search["select_by"].values if "select_by" in search else None
    selection = selection or [(fixed | overrides).get("select_by")]
    is_constrained = HIERARCHY_SCORE in objective + selection or bool(
        defaults["max_false_containment"]
    )
    model_defaults = parser.get_model_defaults(models, is_constrained)
    space = Space(
        description=str(sections.get("description", "")).strip(),
        trials=trials,
        objective=objective,
        fixed=defaults | model_defaults | term_defaults | fixed | overrides,
        component_files=parser.component_files,
        defaults=defaults,
        search=_sort_by_conditions(search),
        prune=prune,
        time_limit=parse_duration(sections["time"]) if "time" in sections else None,
    )
    space = parse_experiment(sections, space, parser)
    _check_combinations(space)
    if not isinstance(start := sections.get("start", []), list):
        raise InputError("start: must be a list of mappings from searched settings to values.")
    points = [_parse_start_point(node, space, parser) for node in start]
    return replace(space, start=points)


def _check_section_names(sections: dict[str, Any]) -> None:
    for key in sections:
        if key not in SPACE_KEYS:
            hint = suggest_name(key, SPACE_KEYS) or f" The keys are {', '.join(SPACE_KEYS)}."
            if key in get_setting_fields():
                hint = " Put it under `fixed` or `search`."
            raise InputError(f"{key}: not a key of a space.{hint}")


def _sort_by_conditions(search: dict[str, Dimension]) -> dict[str, Dimension]:
    for name, dimension in search.items():
        for other, allowed in dimension.when.items():
            if other in search and not any(value in search[other] for value in allowed):
                raise InputError(
                    f"{name}: its condition never holds, because {other} is {search[other]}."
                )
    dependencies = {name: [k for k in d.when if k in search] for name, d in search.items()}
    try:
        order = graphlib.TopologicalSorter(dependencies).static_order()
        return {name: search[name] for name in order}
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"when: the conditions form a cycle: {cycle}.") from None


def _check_combinations(space: Space) -> None:
    """Every combination that the search can reach must be a valid run."""
    if len(space.list_combinations(INPUT_SETTINGS)) > MAX_DATA_VARIANTS:
        raise InputError(f"search: more than {MAX_DATA_VARIANTS} combinations of data and encoder.")
    for params in space.list_combinations(CROSS_CHECKED_SETTINGS):
        settings = space.build_settings(params)
        for metric in space.objective:
            check_objective("objective", metric, settings)
        check_selection_metric(settings)


def _parse_start_point(node: Any, space: Space, parser: SettingParser) -> Params:
    params = {}
    for name, value in _parse_settings_section(node, "start", parser).items():
        params[name] = parser.parse_value(name, value)
        if name not in space.search or params[name] not in space.search[name]:
            raise InputError(f"start: {name} = {value!r} is not among the searched values.")
    return params
