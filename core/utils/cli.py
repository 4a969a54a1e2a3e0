"""What all commands share: `--set`, signal handling and the exit status."""

import argparse
import gc
import io
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from core.utils.console import stderr
from core.utils.errors import InputError, RunError, redact_passwords

INTERRUPT_MESSAGE = "Interrupted. Finished work is saved; run the same command to resume."
SHUTDOWN_TIMEOUT_SECONDS = 30


def add_set_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="override a setting; may be repeated",
    )


def add_as_tested_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--as-tested",
        action="store_true",
        help="export the model that the test metrics describe, without the held-out examples",
    )


def add_trust_code_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust-code", action="store_true", help="execute the stored Python files")


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


def format_command(module: str, *arguments: object) -> str:
    """It names a virtual environment's interpreter, because the shell may not have activated it."""
    python = "python" if sys.prefix == sys.base_prefix else Path(sys.prefix, "bin", "python")
    return " ".join(map(_quote_argument, [python, "-m", module, *arguments]))


def _quote_argument(argument: object) -> str:
    """A report may be sent to others, so a path does not name the user's home directory."""
    if isinstance(argument, Path) and Path.home() in argument.parents[:-1]:
        return f"~/{shlex.quote(str(argument.relative_to(Path.home())))}"
    return shlex.quote(str(argument))


def install_signal_handlers() -> None:
    """Handle SIGTERM, which batch schedulers send, like SIGINT."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _raise_interrupt)
    sys.unraisablehook = _handle_unraisable


def _raise_interrupt(*_: object) -> NoReturn:
    """Also start a timeout, because a library may swallow the exception or deadlock after it."""
    timer = threading.Timer(SHUTDOWN_TIMEOUT_SECONDS, _exit_immediately)
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


def _handle_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python discards an exception raised in a finaliser, and every import runs several."""
    if unraisable.exc_type is KeyboardInterrupt:
        _exit_immediately()
    sys.__unraisablehook__(unraisable)


def _exit_immediately() -> NoReturn:
    """Skip cleanup. This is safe because all stored state survives SIGKILL."""
    try:
        os.write(2, f"{INTERRUPT_MESSAGE}\n".encode())
    finally:
        os._exit(130)


def reduce_gc_frequency() -> None:
    """The default threshold triggers many useless collections during a large import."""
    gc.set_threshold(50_000)


def run_command(main: Callable[[], None]) -> NoReturn:
    install_signal_handlers()
    reduce_gc_frequency()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Like stderr, for non-UTF-8 locales.
    try:
        main()
    except KeyboardInterrupt:
        stderr.print(INTERRUPT_MESSAGE)
        sys.exit(130)
    except (RunError, OSError) as error:
        stderr.print(f"error: {redact_passwords(error)}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    gc.freeze()  # Skips a final garbage collection that takes a second.
    sys.exit(0)
