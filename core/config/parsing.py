"""Settings as users type them, in a space file or after `--set`, and as they are printed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from core.config.component_loader import (
    get_settings_model,
    load_component_class,
    read_component_file,
)
from core.config.components import (
    COMPONENT_KINDS,
    FILE_KEYS,
    FilesBySetting,
    attach_files,
    list_containment_scales,
    list_files,
    parse_class_reference,
)
from core.config.data_settings import PUBLIC_CORPORA, SPLITS, TERMS
from core.config.settings import (
    HIERARCHY_SCORE,
    PATH_SETTINGS,
    TEXT_SETTINGS,
    Settings,
    check_component_name,
    check_setting_name,
    get_setting_fields,
    validate_value,
)
from core.utils.errors import InputError, suggest_name
from core.utils.text import to_nfc
from core.utils.yaml_parser import normalize_key, parse_yaml

VALUE_ALIASES = {
    "s_r": "random",
    "s_n": "neighbors",
    "neighbours": "neighbors",
    "bert-nn": "bert_nn",
}
RUN_COLUMNS = ("trial", "number", "state", "phase", "feasible", "epoch", "winner")
"""Tables of runs have these beside the settings."""


@dataclass(frozen=True)
class SettingParser:
    base_directory: Path
    """Relative paths are resolved against it."""
    component_files: FilesBySetting = field(default_factory=dict)
    ignored_names: frozenset[str] = frozenset()
    """Settings of a space that `--set` overrides, or whose component it replaces."""

    @cached_property
    def user_fields(self) -> dict[str, FieldInfo]:
        """Components may share a setting only if they declare it identically."""
        fields: dict[str, FieldInfo] = {}
        reserved_names = {*get_setting_fields(), *dir(Settings), *RUN_COLUMNS, *FILE_KEYS}
        for file in list_files(self.component_files):
            for name, info in get_settings_model(load_component_class(file)).model_fields.items():
                if name in reserved_names or repr(fields.setdefault(name, info)) != repr(info):
                    raise InputError(f"{file.name}: the setting {name} already exists. Rename it.")
        return fields

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        return get_setting_fields() | self.user_fields

    def add_components(self, values_by_setting: Mapping[str, Iterable[object]]) -> "SettingParser":
        """Return a parser with the files that these values name, replacing earlier ones."""
        files = {k: v for k, v in self.component_files.items() if k not in values_by_setting}
        for setting in COMPONENT_KINDS:
            values = values_by_setting.get(setting, ())
            for reference in filter(None, map(parse_class_reference, values)):
                path = self.base_directory / reference.path.expanduser()
                try:
                    file = read_component_file(setting, reference._replace(path=path))
                except InputError as error:
                    raise InputError(f"{setting}: {error}") from None
                sources = {other.file_name: other.source for other in list_files(files)}
                if sources.get(file.file_name, file.source) != file.source:
                    raise InputError(f"{setting}: two different files are called {file.file_name}.")
                files.setdefault(setting, {})[file.name] = file
        return replace(self, component_files=files)

    def get_model_defaults(self, models: list[str], is_constrained: bool) -> dict[str, Any]:
        """Return the defaults that depend on `model`. `is_constrained` is for false containment."""
        scales = list_containment_scales(models, self.component_files)
        limit = 1.0
        if is_constrained and len(scales) < 2:  # No one limit is fair to several scales.
            own_limits = filter(None, (scale.max_false_containment for scale in scales))
            limit = next(own_limits, self.fields["max_false_containment"].default)
        defaults = {name: field.default for name, field in self.user_fields.items()}
        return defaults | {"max_false_containment": limit}

    def parse_name(self, key: object) -> str:
        check_setting_name(name := normalize_key(key), self.fields)
        return name

    def parse_value(self, name: str, value: Any) -> Any:
        """Return the value in its JSON form."""
        if name in COMPONENT_KINDS and (reference := parse_class_reference(value)):
            return reference.name
        if isinstance(value, str):
            value = value.strip()
            if name not in TEXT_SETTINGS and name not in self.user_fields:
                value = VALUE_ALIASES.get(value.lower(), value.lower())
        if name in COMPONENT_KINDS:
            check_component_name(name, value := None if value == "none" else value)
        if name == "beta" and not isinstance(value, list | tuple):
            value = [value]
        if isinstance(value, bool) and self.fields[name].annotation not in (bool, bool | None):
            raise InputError(f"{name}: true and false are not values of this setting.")
        value = validate_value(name, value, self.fields[name])
        if value == "":
            raise InputError(f"{name}: is empty. Give a value, or omit the setting.")
        if name in PATH_SETTINGS and value:
            return _resolve_path(name, value, self.base_directory)
        if isinstance(value, tuple):
            return list(value)
        return to_nfc(value) if name == "root" and value else value

    def parse_overrides(self, overrides: dict[str, Any]) -> dict[str, Any]:
        try:
            names = map(self.parse_name, overrides)
            return {
                k: self.parse_value(k, v) for k, v in zip(names, overrides.values(), strict=True)
            }
        except InputError as error:
            raise InputError(f"--set {error}") from None


def _resolve_path(name: str, value: str, base_directory: Path) -> str:
    if name in SPLITS and value.lower() in (*PUBLIC_CORPORA, TERMS):
        return value.lower()
    try:
        path = (base_directory / Path(value).expanduser()).resolve()
        is_directory, is_file = path.is_dir(), path.is_file()
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{name}: {value[:100]!r} is not a valid path ({error}).") from None
    if (is_directory and name in ("encoder", "wsdeval")) or (is_file and name != "encoder"):
        return str(path)
    if name == "encoder" and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", value):
        return value
    hint = suggest_name(value, PUBLIC_CORPORA) if name in SPLITS else ""
    kind = "directory" if name == "encoder" else "file"
    raise InputError(f"{name}: there is no {kind} {path}.{hint}")


def split_overrides(arguments: list[str]) -> dict[str, Any]:
    """Split `--set KEY=VALUE` arguments. Which keys are valid depends on the components."""
    overrides = {}
    for argument in arguments:
        key, separator, text = argument.partition("=")
        try:
            if not separator:
                raise InputError(f"{argument}: expected KEY=VALUE.")
            name = normalize_key(key)
            if name == "beta" and not text.lstrip().startswith("["):
                text = f"[{text}]"
            is_text = name in (*TEXT_SETTINGS, *COMPONENT_KINDS) and text != "null"
            overrides[name] = text if is_text else parse_yaml(text, name)
        except InputError as error:
            raise InputError(f"--set {error}") from None
    return overrides


def parse_settings(arguments: list[str]) -> tuple[Settings, dict[str, Any]]:
    """Return the run that `--set` arguments describe, and their parsed values."""
    raw_values = split_overrides(arguments)
    parser = SettingParser(Path.cwd()).add_components({k: [v] for k, v in raw_values.items()})
    values = parser.parse_overrides(raw_values)
    is_constrained = values.get("select_by") in (None, HIERARCHY_SCORE)
    defaults = parser.get_model_defaults(
        [values["model"]] if "model" in values else [], is_constrained
    )
    return Settings(**attach_files(defaults | values, parser.component_files)), values


def format_value(value: Any) -> str:
    """Format a value as YAML, with floats rounded to three significant digits."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_value, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def format_exact_value(value: Any) -> str:
    return repr(value) if isinstance(value, float) else format_value(value)
