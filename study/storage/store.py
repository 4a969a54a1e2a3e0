"""The store: one relocatable directory with a format version and an Optuna storage."""

import argparse
import json
import os
import re
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from core.utils.cli import format_command
from core.utils.errors import (
    CorruptFileError,
    InputError,
    RunError,
    check_format_version,
    redact_passwords,
    summarize_error,
)
from study.storage.locks import (
    CONNECTION_OPTIONS,
    StudyLockedError,
    hold_advisory_lock,
    hold_file_lock,
    raise_connection_error,
)

if TYPE_CHECKING:
    from optuna.storages import BaseStorage

DEFAULT_PATH = "mlruns"
STORAGE_VARIABLE = "OPTUNA_STORAGE"
"""An environment variable, because Ray and `ps` would show a password on the command line."""


def add_store_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        type=Store.from_path,
        default=DEFAULT_PATH,
        metavar="DIR",
        help=f"the directory that contains the studies (default: {DEFAULT_PATH})",
    )


def check_study_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(
            f"--name {name!r}: use up to 100 letters, digits, and . _ - after the first."
        )


def _check_sqlite_database(path: Path) -> None:
    """Optuna would take a missing or empty file for a new database, and report no studies."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", 120, uri=True)) as db:
            db.execute("SELECT count(*) FROM studies")
            (result,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        result = str(error)
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RunError(f"Cannot open {path}: {result}") from None
    if result != "ok":
        raise CorruptFileError(
            f"{path} is damaged or missing ({' '.join(result.split())}). It holds this store's "
            "studies: restore it from a copy, or use another --store."
        )


def _copy_sqlite_database(source_path: Path, destination_path: Path) -> None:
    with (
        closing(sqlite3.connect(source_path, 120)) as source,
        closing(sqlite3.connect(destination_path, 120)) as destination,
    ):
        source.backup(destination)


@dataclass(frozen=True)
class Store:
    path: Path
    _lock_checks: list[Callable[[], None]] = field(default_factory=list, compare=False, repr=False)

    @staticmethod
    def from_path(path: str | os.PathLike[str]) -> "Store":
        return Store(Path(path).expanduser().absolute())

    def format_command(self, module: str, *arguments: object) -> str:
        """Return a command on this store that works in any directory."""
        return format_command(module, *arguments, "--store", self.path)

    @property
    def postgres_url(self) -> str | None:
        url = os.environ.get(STORAGE_VARIABLE)
        if url and not url.startswith("postgres"):
            raise InputError(f"{STORAGE_VARIABLE}: must be a postgresql:// URL, or unset.")
        return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url) if url else None

    def get_sqlite_url(self, file_name: str) -> str:
        """SQLAlchemy builds it, because only some of its versions percent-decode the path."""
        from sqlalchemy import URL

        return URL.create("sqlite", database=str(self.path / file_name)).render_as_string()

    def is_initialized(self) -> bool:
        """Also raises an error if this release, or this environment, would misread the store."""
        marker_path = self.path / "store.json"
        if self.path.is_file():
            raise InputError(f"--store {self.path}: is a file. Give a directory.")
        if not marker_path.is_file():
            return bool(self.postgres_url) or (self.path / "optuna.db").is_file()

        from core.migrations import FORMAT_VERSION

        try:
            marker = json.loads(marker_path.read_text(encoding="utf-8"))
            check_format_version(marker["format"], FORMAT_VERSION, self.path)
            uses_postgresql = marker["postgresql"]
        except (ValueError, KeyError, TypeError):
            raise CorruptFileError(
                f"{marker_path} is damaged. It holds no results: delete it, and the next launch "
                "writes it again."
            ) from None
        if uses_postgresql != bool(self.postgres_url):
            backend, fix = ("PostgreSQL", "Set") if uses_postgresql else ("optuna.db", "Unset")
            raise InputError(
                f"{self.path} keeps its studies in {backend}. "
                f"{fix} {STORAGE_VARIABLE}, or use another --store."
            )
        return True

    def create_if_missing(self) -> None:
        from optuna.storages import RDBStorage

        from core.migrations import FORMAT_VERSION
        from core.utils.files import write_atomically

        self.is_initialized()  # Raises an error for an incompatible store.
        marker_path = self.path / "store.json"
        with self.get_file_lock("store"):
            if not marker_path.is_file():
                if not self.postgres_url:
                    self.create_sqlite_database("optuna.db", RDBStorage)
                marker = {"format": FORMAT_VERSION, "postgresql": bool(self.postgres_url)}
                write_atomically(marker_path, json.dumps(marker).encode())
            _ = self.storage  # In PostgreSQL, this creates the tables.

    def create_sqlite_database(
        self, file_name: str, create_tables: Callable[[str], object]
    ) -> None:
        """Create it under a temporary name, because a partial schema cannot be completed."""
        with self.get_file_lock(file_name):
            temporary_name = self._get_temporary_name(file_name)
            if not (self.path / file_name).exists():
                create_tables(self.get_sqlite_url(temporary_name))
                (self.path / temporary_name).rename(self.path / file_name)

    def migrate_sqlite_database(self, file_name: str, migrate: Callable[[str], object]) -> None:
        """Migrate a copy, then write it back in one transaction. The caller must hold its lock."""
        path, temporary_name = self.path / file_name, self._get_temporary_name(file_name)
        try:
            _copy_sqlite_database(path, self.path / temporary_name)
            migrate(self.get_sqlite_url(temporary_name))
            _copy_sqlite_database(self.path / temporary_name, path)
        except Exception as error:  # From Alembic, SQLAlchemy or SQLite.
            raise RunError(f"Cannot migrate {path}: {summarize_error(error)}") from None
        finally:
            (self.path / temporary_name).unlink(missing_ok=True)

    def _get_temporary_name(self, file_name: str) -> str:
        """Also delete those that a killed process left. The caller must hold the file's lock."""
        for stale_path in self.path.glob(f"{file_name}.*.partial*"):
            stale_path.unlink()
        return f"{file_name}.{uuid.uuid4().hex[:8]}.partial"

    @cached_property
    def storage(self) -> "BaseStorage":
        """It caches finished trials, so that a long study does not read them repeatedly."""
        import optuna
        from sqlalchemy import event

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        if url := self.postgres_url:
            options = {"pool_pre_ping": True, "connect_args": CONNECTION_OPTIONS}
        else:
            _check_sqlite_database(self.path / "optuna.db")
            url, options = self.get_sqlite_url("optuna.db"), {"connect_args": {"timeout": 120}}
        try:
            storage = optuna.storages.RDBStorage(url, options)
        except ImportError:
            raise RunError("PostgreSQL needs a driver: pip install 'psycopg[binary]'") from None
        except Exception as error:  # From SQLAlchemy, the driver, or parsing the URL.
            reason = summarize_error(getattr(error, "orig", type(error).__name__))
            location = redact_passwords(self.postgres_url or self.path)
            raise RunError(f"Cannot open {location}: {reason}") from None
        if self.postgres_url:
            event.listen(storage.engine, "handle_error", raise_connection_error)
            event.listen(storage.engine, "commit", lambda _: self.check_locks())
        return optuna.storages.get_storage(storage)

    def list_studies(self) -> list[str]:
        if not self.is_initialized():
            return []
        studies = self.storage.get_all_studies()
        return sorted(study.study_name for study in studies if "space" in study.user_attrs)

    @contextmanager
    def acquire_lock(self, name: str, timeout_seconds: float = 2) -> Iterator[None]:
        if not self.postgres_url:
            with hold_file_lock(self.get_file_lock(f"study-{name}"), name, timeout_seconds):
                yield
            return
        with hold_advisory_lock(self.postgres_url, name, timeout_seconds) as check_lock:
            self._lock_checks.append(check_lock)
            try:
                yield
            finally:
                self._lock_checks.remove(check_lock)

    def check_locks(self) -> None:
        """A restart of PostgreSQL releases its locks, so every commit calls this first."""
        for check_lock in list(self._lock_checks):
            check_lock()

    def is_running(self, name: str) -> bool:
        try:
            with self.acquire_lock(name, timeout_seconds=0):
                return False
        except StudyLockedError:
            return True
        except OSError:  # The store is read-only.
            return False

    def get_file_lock(self, name: str) -> FileLock:
        (self.path / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / "locks" / f"{name}.lock")
