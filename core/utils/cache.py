"""The user's cache directory. An entry is named by a hash of all its inputs."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from core.utils.archive import ArrayArchive
from core.utils.console import stderr
from core.utils.errors import CorruptFileError
from core.utils.files import write_atomically
from core.utils.hashing import hash_values

CACHE_VERSION = 1
"""Increment it when a code change alters the content of an entry."""


def get_cache_directory() -> Path:
    return Path(os.environ.get("PROTOBOX_CACHE") or platformdirs.user_cache_dir("protobox"))


def get_entry_path(kind: str, *key: object) -> Path:
    return get_cache_directory() / kind / hash_values(CACHE_VERSION, *key)


@contextmanager
def lock_entry(path: Path) -> Iterator[None]:
    """Let one process build `path` while the others wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        stderr.print(f"Waiting for another process that is preparing {path}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def read_entry(path: Path) -> ArrayArchive | None:
    """Return None if the entry is missing or corrupt."""
    try:
        return ArrayArchive.from_bytes(path.read_bytes(), path)
    except FileNotFoundError:
        return None
    except CorruptFileError as error:
        stderr.print(f"{error} Rebuilding it.")
        path.unlink(missing_ok=True)
        return None


def read_or_build_entry(path: Path, build_entry: Callable[[], ArrayArchive]) -> ArrayArchive:
    with lock_entry(path):
        archive = read_entry(path)
        if archive is None:
            archive = build_entry()
            write_atomically(path, archive.to_bytes())
        return archive
