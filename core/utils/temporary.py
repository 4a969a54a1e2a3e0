"""Temporary directories that a later process can delete if their owner was killed."""

import atexit
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

TEMPORARY_PREFIX, STAGING_PREFIX = "protobox-tmp-", ".partial"
STAGING_ENTRIES = {"model", "artifacts"}
"""Staging directories are among the user's files, so one with other entries is never deleted."""


@contextmanager
def create_locked_directory(parent: Path, prefix: str = TEMPORARY_PREFIX) -> Iterator[Path]:
    """The owning process holds `PATH.lock`. Unlocked ones with `prefix` are deleted first."""
    delete_stale_directories(parent, prefix)
    path = parent / f"{prefix}{secrets.token_hex(4)}"
    with FileLock(f"{path}.lock"):
        path.mkdir(mode=0o700)
        try:
            yield path
        finally:
            _delete_directory(path)


def delete_stale_directories(parent: Path, prefix: str) -> None:
    for path in parent.glob(f"{prefix}*"):
        with suppress(OSError):  # This includes the lock's timeout, and a path that is a file.
            entries = {entry.name for entry in path.iterdir()}
            is_generated = prefix != STAGING_PREFIX or entries <= STAGING_ENTRIES
            if is_generated and path.lstat().st_uid == os.getuid():
                with FileLock(f"{path}.lock", timeout=0):
                    _delete_directory(path)


def _delete_directory(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    Path(f"{path}.lock").unlink(missing_ok=True)


def redirect_temporary_files() -> None:
    """Point TMPDIR at a locked directory, so that no library or child process leaves a file.

    It is deleted at exit, after the handlers that libraries register later.
    """
    stack, parent = ExitStack(), Path(tempfile.gettempdir())
    atexit.register(stack.close)
    tempfile.tempdir = os.environ["TMPDIR"] = str(
        stack.enter_context(create_locked_directory(parent))
    )
