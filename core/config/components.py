"""The components that a setting selects, and a user's as plain data that studies and models store.

Settings are validated and studies are analysed from this data alone, without executing the source.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from core.config.registry import (
    EXTRA_LOSSES,
    GEOMETRIES,
    STRATEGIES,
    ComponentSpec,
    GeometryTraits,
)
from core.utils.hashing import hash_values


class ClassReference(NamedTuple):
    path: Path
    class_name: str

    @property
    def name(self) -> str:
        """The setting's value. It has no directory, so that a study can be moved."""
        return f"{self.path.name}:{self.class_name}"


def parse_class_reference(value: object) -> ClassReference | None:
    """Return None unless `value` has the form `FILE.py:Class`."""
    match = re.fullmatch(r"([^\0\n]+\.py) ?: ?(\w+)", str(value).strip())
    return ClassReference(Path(match[1]), match[2]) if match else None


@dataclass(frozen=True, kw_only=True)
class ComponentFile:
    file_name: str
    class_name: str
    source: str
    defaults: dict[str, Any]
    """Of the settings that the class declares."""
    descriptions: dict[str, str]
    inherited_settings: list[str]
    """Those of the registered component that it subclasses."""

    def __post_init__(self) -> None:
        if Path(self.file_name).name != self.file_name:
            raise ValueError(f"file_name must have no directory, but is {self.file_name!r}")

    @property
    def name(self) -> str:
        return f"{self.file_name}:{self.class_name}"

    @property
    def setting_names(self) -> list[str]:
        return [*self.inherited_settings, *self.defaults]

    @property
    def fingerprint(self) -> str:
        return hash_values(self.source)


@dataclass(frozen=True, kw_only=True)
class GeometryFile(ComponentFile, GeometryTraits):
    loss_variant_of: str | None = None
    """The registered geometry that it subclasses, if it overrides only `compute_loss`."""

    @property
    def containment_scale(self) -> str:
        return self.loss_variant_of or f"{self.name} {self.fingerprint}"


@dataclass(frozen=True, kw_only=True)
class ComponentKind:
    base_class: str
    """The import path of its protocol."""
    registry: Mapping[str, ComponentSpec]
    file_key: str
    """The field of `Settings` that has a user's file."""
    file_type: type[ComponentFile] = ComponentFile


COMPONENT_KINDS = {
    "model": ComponentKind(
        base_class="core.geometry.protocol:Geometry",
        registry=GEOMETRIES,
        file_key="geometry_file",
        file_type=GeometryFile,
    ),
    "strategy": ComponentKind(
        base_class="core.training.strategies:Strategy",
        registry=STRATEGIES,
        file_key="strategy_file",
    ),
    "extra_loss": ComponentKind(
        base_class="core.geometry.losses:LossTerm",
        registry=EXTRA_LOSSES,
        file_key="extra_loss_file",
    ),
}
"""By the setting that selects one."""
FILE_KEYS = tuple(kind.file_key for kind in COMPONENT_KINDS.values())

FilesBySetting = dict[str, dict[str, ComponentFile]]
"""Users' files by the setting that names them, then by its value."""


def list_files(files: FilesBySetting) -> list[ComponentFile]:
    return [file for by_value in files.values() for file in by_value.values()]


def attach_files(values: Mapping[str, Any], files: FilesBySetting) -> dict[str, Any]:
    """Return the JSON of `Settings`, with the files that `values` names and no other's settings."""
    named = {
        COMPONENT_KINDS[setting].file_key: by_value[values[setting]]
        for setting, by_value in files.items()
        if values.get(setting) in by_value
    }
    unused = {name for file in list_files(files) for name in file.defaults}
    unused -= {name for file in named.values() for name in file.defaults}
    unused |= {*FILE_KEYS}  # A launcher checks only `files` for trust.
    used_values = {name: value for name, value in values.items() if name not in unused}
    return used_values | {key: vars(file) for key, file in named.items()}


def list_stored_files(settings_json: Mapping[str, Any]) -> list[ComponentFile]:
    return [
        kind.file_type(**data)
        for kind in COMPONENT_KINDS.values()
        if (data := settings_json.get(kind.file_key))
    ]


def get_geometry_traits(model: str, files: FilesBySetting) -> GeometryTraits:
    file = files.get("model", {}).get(model)
    return file if isinstance(file, GeometryFile) else GEOMETRIES[model]


def list_containment_scales(models: list[str], files: FilesBySetting) -> list[GeometryTraits]:
    """Return a geometry for each distinct scale of containment among these values of `model`."""
    geometries = (get_geometry_traits(model, files) for model in models)
    return [*{g.containment_scale: g for g in geometries if g.has_containment}.values()]
