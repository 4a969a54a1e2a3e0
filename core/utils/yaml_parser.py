"""Parsing users' YAML, within limits of size and nesting."""

from typing import Any

from core.utils.errors import InputError

MAX_YAML_BYTES = 1 << 18
MAX_YAML_DEPTH = 10
MAX_YAML_ALIASES = 50
MAX_YAML_VALUES = 20_000


def parse_yaml(text: str, source: object) -> Any:
    """Parse YAML 1.2, in which `1e-5` is a number and a duplicate key is an error."""
    from ruamel.yaml import YAML, YAMLError

    try:
        _check_limits(text, source)
        return YAML(typ="safe", pure=True).load(text)
    # The parser raises the last three for invalid dates, unhashable keys and bad directives.
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{source}, line {mark.line + 1}" if mark else source
        raise InputError(f"{location}: {getattr(error, 'problem', None) or error}") from None


def _check_limits(text: str, source: object) -> None:
    """Measure the document with aliases expanded from its parse events, without building it."""
    from ruamel.yaml import YAML, events

    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    value_count = alias_count = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.AliasEvent):
            alias_count += 1
            is_recursive = any(anchor == event.anchor for anchor, _ in open_collections)
            value_count += MAX_YAML_VALUES if is_recursive else anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            anchor_sizes[anchor] = value_count - start_count
        else:
            if isinstance(event, events.CollectionStartEvent):
                open_collections.append((event.anchor, value_count))
            value_count += 1
        for count, limit, unit in (
            (len(open_collections), MAX_YAML_DEPTH, "levels of nesting"),
            (alias_count, MAX_YAML_ALIASES, "aliases"),
            (value_count, MAX_YAML_VALUES, "values once aliases are expanded"),
        ):
            if count > limit:
                line_number = event.start_mark.line + 1
                raise InputError(f"{source}, line {line_number}: more than {limit:,} {unit}.")


def normalize_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def normalize_keys(mapping: dict[Any, Any], section_name: str) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for key, value in mapping.items():
        if (name := normalize_key(key)) in normalized:
            raise InputError(f"{section_name}: {name} is given twice.")
        normalized[name] = value
    return normalized
