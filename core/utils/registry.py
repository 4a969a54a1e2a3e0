"""A registry of named components, which installed plugins can add to."""

import pkgutil
import threading
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any, Generic, Protocol, TypeVar

from core.utils.errors import RunError

PLUGIN_GROUP = "protobox.plugins"
"""The entry point group. Each entry point names a function that registers components."""
_plugin_lock = threading.RLock()
_has_started_loading, _plugin_error = False, ""


class Named(Protocol):
    @property
    def name(self) -> str: ...


Entry = TypeVar("Entry", bound=Named)


class Registry(Mapping[str, Entry], Generic[Entry]):
    """Iterates in order of registration."""

    def __init__(self, *entries: Entry) -> None:
        self._entries = {entry.name: entry for entry in entries}

    def register(self, entry: Entry) -> None:
        if entry.name in self._entries:
            raise ValueError(f"The name {entry.name!r} is already registered.")
        self._entries[entry.name] = entry

    def __getitem__(self, name: str) -> Entry:
        load_plugins()
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        load_plugins()
        return iter(self._entries)

    def __len__(self) -> int:
        load_plugins()
        return len(self._entries)


def load_plugins() -> None:
    """Call each entry point once. If one has failed, every later call raises the same error."""
    global _plugin_error, _has_started_loading
    with _plugin_lock:
        if not _has_started_loading:
            _has_started_loading = True  # First, because a plugin may itself read a registry.
            for entry_point in sorted(
                metadata.entry_points(group=PLUGIN_GROUP), key=lambda e: e.name
            ):
                try:
                    entry_point.load()()
                except Exception as error:
                    _plugin_error = f"The plugin {entry_point.value} failed to load: {error!r}"
        if _plugin_error:
            raise RunError(_plugin_error)


def resolve_class(implementation: type | str) -> Any:
    """Return a class, importing it first if it is given as `package.module:Class`."""
    return (
        pkgutil.resolve_name(implementation) if isinstance(implementation, str) else implementation
    )
