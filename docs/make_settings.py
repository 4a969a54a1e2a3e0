"""Print docs/settings.md from the typed settings."""

from typing import Any

from core.config.components import COMPONENT_KINDS
from core.config.parsing import format_value
from core.config.registry import GEOMETRIES
from core.config.settings import Settings, get_setting_fields, get_type_adapter

BOUND_SYMBOLS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
TYPE_NAMES = {"string": "text", "boolean": "`true`, `false`", "null": "`null`"}
HEADER = """\
# Settings

Generated from `core/config/` by `docs/make_settings.py`. A space lists these under `fixed` or
`search`, and `--set KEY=VALUE` overrides one. Those marked □ need a geometry with regions.
[The method](method.md) defines the terms.

| setting | default | values | meaning |
|---|---|---|---|"""


def format_allowed_values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(map(format_allowed_values, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if "items" in schema:
        return f"list of {format_allowed_values(schema['items'])}"
    bounds = (f"{sign} {schema[key]:.10g}" for key, sign in BOUND_SYMBOLS.items() if key in schema)
    return f"{TYPE_NAMES.get(schema['type'], schema['type'])} {' and '.join(bounds)}".strip()


print(HEADER)
regions = [Settings(model=name) for name, spec in GEOMETRIES.items() if spec.has_containment]
vectors = Settings(model="metricwsd")
for name, field in get_setting_fields().items():
    schema = (
        {"enum": [*["null"] * (field.default is None), *kind.registry, "FILE.py:Class"]}
        if (kind := COMPONENT_KINDS.get(name))
        else get_type_adapter(field).json_schema()
    )
    marker = " □" * (
        any(run.is_applicable(name) for run in regions) and not vectors.is_applicable(name)
    )
    default, description = format_value(field.default), " ".join(field.description.split())
    print(f"| `{name}`{marker} | `{default}` | {format_allowed_values(schema)} | {description} |")
