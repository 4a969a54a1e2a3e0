"""Refusing a setting that was given but can have no effect."""

from typing import Any

from core.config.annotations import AppliesIf
from core.config.components import COMPONENT_KINDS
from core.config.registry import FEATURE_GROUPS, GEOMETRIES
from core.config.settings import Settings
from core.utils.errors import InputError


def describe_requirement(name: str, settings: Settings) -> str:
    """Return what `settings` lacks for the setting `name` to apply."""
    if field := Settings.model_fields.get(name):
        conditions = (m for m in field.metadata if isinstance(m, AppliesIf))
        return " and ".join(m.requirement for m in conditions if not m.condition(settings))
    for spec in FEATURE_GROUPS.values():
        if spec.flag and spec.flag.name == name:
            if settings.inventory_kind not in spec.inventory_kinds:
                return f"sentences and `inventory: {' or '.join(spec.inventory_kinds)}`"
            return "`rule: discourse`" if spec.needs_documents else "a `rule` other than `thesis`"
    owners = (
        f"`{setting}: {spec.name}`"
        for setting, kind in COMPONENT_KINDS.items()
        for spec in kind.registry.values()
        if name in spec.setting_names
    )
    return " or ".join(owners) or "the class that declares it, in a run that uses that class"


def list_unused_settings(values: dict[str, Any], runs: list[Settings]) -> list[str]:
    """Return the names of the fixed `values` that have no effect on any of `runs`.

    A value that is the default or false is accepted. So is a setting that another `model` would
    read, so that one set of settings can be run with each model.
    """
    defaults = Settings().to_json()
    runs = runs + [run.model_copy(update={"model": model}) for run in runs for model in GEOMETRIES]
    return [
        name
        for name, value in values.items()
        if value != defaults.get(name)
        and value is not False
        and not any(run.is_applicable(name) for run in runs)
    ]


def check_settings_apply(values: dict[str, Any], settings: Settings) -> None:
    if unused := list_unused_settings(values, [settings]):
        raise InputError(format_no_effect(unused[0], settings))


def format_no_effect(name: str, settings: Settings) -> str:
    requirement = describe_requirement(name, settings)
    return f"{name}: has no effect, because it needs {requirement}. Set that, or remove {name}."
