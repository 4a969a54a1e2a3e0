"""The lock that a study's one launcher holds. It is released when that process dies."""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from core.utils.errors import RunError, summarize_error

if TYPE_CHECKING:
    from sqlalchemy.engine import ExceptionContext

CONNECTION_OPTIONS = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
"""`tcp_user_timeout`, in milliseconds, ends a request to an unreachable server."""


class StudyLockedError(RunError):
    """Its argument is the study's name."""

    def __str__(self) -> str:
        return f"Another launcher is running the study {self.args[0]}. Wait for it, or stop it."


@contextmanager
def hold_file_lock(lock: FileLock, name: str, timeout_seconds: float) -> Iterator[None]:
    try:
        lock.acquire(timeout=timeout_seconds)
    except Timeout:
        raise StudyLockedError(name) from None
    try:
        yield
    finally:
        lock.release()


class DatabaseLostError(RunError):
    """Its argument is the cause."""

    def __str__(self) -> str:
        return (
            f"The connection to PostgreSQL was lost ({self.args[0]}). Finished work is saved. "
            "Run the same command when the server is available."
        )


def raise_connection_error(context: "ExceptionContext") -> None:
    """A `handle_error` listener. Optuna would replace this cause by an internal error."""
    is_lost = context.is_disconnect or context.connection is None
    # SQLAlchemy also counts KeyboardInterrupt as a disconnection.
    if is_lost and not context.is_pre_ping and isinstance(context.original_exception, Exception):
        raise DatabaseLostError(summarize_error(context.original_exception)) from None


@contextmanager
def hold_advisory_lock(
    postgres_url: str, name: str, timeout_seconds: float
) -> Iterator[Callable[[], None]]:
    """Yield a function that raises DatabaseLostError if the lock's session has ended.

    The lock is not retaken, because another launcher may have changed the study meanwhile.
    """
    from sqlalchemy import NullPool, create_engine, event, exc, text

    # Without a pool, closing the connection ends the session, which releases the lock.
    engine = create_engine(
        postgres_url,
        poolclass=NullPool,
        isolation_level="AUTOCOMMIT",
        connect_args=CONNECTION_OPTIONS,
    )
    event.listen(engine, "handle_error", raise_connection_error)
    with engine.connect() as connection:
        # Keepalives let the server detect a client that disappeared without closing its socket.
        for parameter, value in (
            ("tcp_keepalives_idle", 10),
            ("tcp_keepalives_interval", 5),
            ("tcp_keepalives_count", 3),
            ("lock_timeout", max(1, int(timeout_seconds * 1000))),
        ):
            connection.execute(text(f"SET {parameter} = {value}"))
        try:
            key = zlib.crc32(name.encode())
            connection.execute(text("SELECT pg_advisory_lock(:key)"), {"key": key})
        except exc.OperationalError:
            raise StudyLockedError(name) from None
        mutex = threading.Lock()

        def check_lock() -> None:
            with mutex:
                if connection.invalidated:  # It would reconnect, without the lock.
                    raise DatabaseLostError("the session that held the lock has ended")
                connection.execute(text("SELECT 1"))

        yield check_lock
