"""Executing a user's component file. Source that comes from a store must be trusted first."""

import ast
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from core.config.components import COMPONENT_KINDS, ClassReference, ComponentFile
from core.config.registry import ComponentSpec, GeometrySpec, SettingsModel
from core.config.settings import Settings
from core.utils.cache import get_entry_path
from core.utils.errors import InputError, suggest_name
from core.utils.files import write_atomically
from core.utils.hashing import hash_values
from core.utils.registry import resolve_class
from core.utils.text import read_text

MAX_SOURCE_BYTES = 1 << 18
REGION_GEOMETRY_CLASS = "core.geometry.region:RegionGeometry"
TRUST_HINT = "If you trust that code, add --trust-code, or in Python trust_code=True."

_trusted_sources: set[str] = set()
_code_names: set[str] = set()
"""The file names that executed sources have in tracebacks."""


def trust_component(file: ComponentFile) -> None:
    """Allow this process to execute the source."""
    _trusted_sources.add(file.source)


def load_component_class(file: ComponentFile) -> Any:
    if file.source not in _trusted_sources:
        trusted_copy = _get_cache_path("trusted", file)
        if not (trusted_copy.is_file() and trusted_copy.read_bytes() == file.source.encode()):
            write_atomically(copy := _get_cache_path("untrusted", file), file.source.encode())
            raise InputError(
                f"This needs to execute the study's {file.name}. A copy is in {copy}. {TRUST_HINT}"
            )
    return getattr(_execute_source(file.file_name, file.source), file.class_name)


def create_component(settings: Settings, setting: str, *arguments: Any) -> Any:
    """Instantiate the class that `setting` selects, with `settings` and `arguments`."""
    spec = settings.get_component_spec(setting)
    if isinstance(spec, ComponentSpec):
        return resolve_class(spec.implementation)(settings, *arguments)
    component_class = load_component_class(spec)
    values = {name: getattr(settings, name) for name in spec.defaults}
    validated = get_settings_model(component_class)(**values)
    return component_class(settings.model_copy(update=dict(validated)), *arguments)


def get_settings_model(component_class: type) -> type[SettingsModel]:
    return getattr(component_class, "ExtraSettings", SettingsModel)


def read_component_source(path: Path) -> str:
    """Line endings are normalised, so that they are not part of a component's identity."""
    return read_text(path, MAX_SOURCE_BYTES).replace("\r\n", "\n")


def read_component_file(setting: str, reference: ClassReference) -> ComponentFile:
    """The user has named the file, so its content is trusted, in later commands too."""
    (path, class_name), kind = reference, COMPONENT_KINDS[setting]
    source = read_component_source(path)
    _check_no_local_imports(path, source)
    component_class = _find_class(_execute_source(path.name, source), reference, kind.base_class)
    specs = {_get_import_path(spec.implementation): spec for spec in kind.registry.values()}
    base_spec = next(filter(None, map(specs.get, _list_base_paths(component_class))), None)
    fields = _check_settings_model(component_class, reference).model_fields
    traits = (
        _inspect_geometry_class(component_class, reference, base_spec) if setting == "model" else {}
    )
    file = kind.file_type(
        file_name=path.name,
        class_name=class_name,
        source=source,
        defaults={name: field.default for name, field in fields.items()},
        descriptions={name: field.description or "" for name, field in fields.items()},
        inherited_settings=base_spec.setting_names if base_spec else [],
        **traits,
    )
    trust_component(file)
    with suppress(OSError):  # Without this copy, later commands only ask for --trust-code.
        write_atomically(_get_cache_path("trusted", file), source.encode())
    return file


def describe_error(error: BaseException) -> str:
    """Return its message, after the last line of a user's file that was executing."""
    lines = [
        f"{Path(frame.filename).name}, line {frame.lineno}: "
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename in _code_names
    ]
    return f"{''.join(lines[-1:])}{type(error).__name__}: {error}"


def _inspect_geometry_class(
    geometry_class: type, reference: ClassReference, base_spec: Any
) -> dict[str, Any]:
    episode_type = getattr(geometry_class, "episode_type", (base_spec or GeometrySpec).episode_type)
    if episode_type not in ("sense", "lemma", None):
        raise InputError(f"{reference.name}: episode_type must be 'sense', 'lemma' or None.")
    traits = {
        "has_containment": REGION_GEOMETRY_CLASS in _list_base_paths(geometry_class),
        "episode_type": episode_type,
    }
    if not base_spec:
        return traits
    base_class = resolve_class(base_spec.implementation)
    overridden = {
        name
        for name, method in inspect.getmembers(base_class, inspect.isfunction)
        if getattr(geometry_class, name) is not method
        and name not in ("__init__", "__subclasshook__")
    }
    return traits | {
        "max_false_containment": base_spec.max_false_containment,
        "loss_variant_of": base_spec.name if overridden <= {"compute_loss"} else None,
    }


def _get_cache_path(status: str, file: ComponentFile) -> Path:
    """Renaming the directory would revoke the trust that users' caches record."""
    return get_entry_path(f"{status}_geometries", file.source) / file.file_name


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(describe_error(error)) from None


@cache
def _execute_source(file_name: str, source: str) -> ModuleType:
    digest = hash_values(source)
    module, code_name = ModuleType(f"component_{digest}"), f"{digest}/{file_name}"
    module.__file__, sys.modules[module.__name__] = code_name, module
    # Tracebacks and the settings' docstrings read the source from this cache.
    linecache.cache[code_name] = len(source), None, source.splitlines(keepends=True), code_name
    _code_names.add(code_name)
    with _convert_errors():
        exec(compile(source, code_name, "exec"), vars(module))
    return module


def _check_no_local_imports(path: Path, source: str) -> None:
    """Such a module would not reach the workers, and would not be part of the study's identity."""
    with _convert_errors():
        nodes = list(ast.walk(ast.parse(source, path.name)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    for name in {name.partition(".")[0] for name in names} - {"core", "", *sys.stdlib_module_names}:
        is_local = PathFinder.find_spec(name, [str(path.parent), str(Path.cwd())])
        if is_local and name not in metadata.packages_distributions():
            raise InputError(
                f"{path.name}: imports the local module {name}, but only this one file is stored "
                "and sent to workers. Move that code into it, or install it as a package."
            )


def _get_import_path(implementation: type | str) -> str:
    if isinstance(implementation, str):
        return implementation
    return f"{implementation.__module__}:{implementation.__qualname__}"


def _list_base_paths(component_class: type) -> list[str]:
    return [*map(_get_import_path, component_class.__mro__)]


def _find_class(module: ModuleType, reference: ClassReference, base_path: str) -> type:
    classes = {
        name: value
        for name, value in inspect.getmembers(module, inspect.isclass)
        if base_path in _list_base_paths(value)
    }
    if not (component_class := classes.get(reference.class_name)):
        base_module, _, base_name = base_path.partition(":")
        raise InputError(
            f"{reference.path.name}: has no subclass of {base_name} (from {base_module}) called "
            f"{reference.class_name}.{suggest_name(reference.class_name, classes)}"
        )
    if missing := sorted(getattr(component_class, "__abstractmethods__", ())):
        raise InputError(f"{reference.name}: must implement {', '.join(missing)}.")
    return component_class


def _check_settings_model(component_class: type, reference: ClassReference) -> type[SettingsModel]:
    model, prefix = get_settings_model(component_class), reference.name
    if not (inspect.isclass(model) and issubclass(model, SettingsModel)):
        raise InputError(f"{prefix}: ExtraSettings must subclass SettingsModel.")
    for name, field in model.model_fields.items():
        if name != name.lower():
            raise InputError(f"{prefix}: the name of the setting {name} must be in lower case.")
        if type(field.default) not in (bool, int, float, str, type(None)):
            raise InputError(
                f"{prefix}: the setting {name} needs a default that is a number, text, a boolean "
                "or None."
            )
    return model
