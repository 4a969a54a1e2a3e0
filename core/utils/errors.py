"""Errors whose message is meant for the user."""

import difflib
import re
from collections.abc import Iterable


class RunError(Exception):
    """The command cannot continue, for the reason in the message. Exit status 1."""


class InputError(RunError):
    """A setting, file or argument is invalid. Exit status 2."""


class TooFewItemsError(InputError):
    """A split lacks what a run needs. Another dev fold may have it."""


class CorruptFileError(RunError):
    """A stored file does not match its checksum, or cannot be parsed."""


class DivergenceError(RunError):
    """Training produced values that are not finite."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return ' Did you mean x?', or '' if no valid name is similar."""
    matches = difflib.get_close_matches(name.lower(), list(valid_names), n=1)
    return f" Did you mean {matches[0]}?" if matches else ""


def redact_passwords(text: object) -> str:
    """Replace the password of every URL in `text`."""
    redacted = re.sub(r"(://[^:/\s]*):\S*@", r"\1:***@", str(text))
    return re.sub(r"(?i)(password=)[^&\s]+", r"\1***", redacted)


def summarize_error(error: object) -> str:
    """Return the first line of the message without passwords, or else the type's name."""
    return next(iter(redact_passwords(error).strip().splitlines()), type(error).__name__)


def check_format_version(version: int, max_version: int, source: object) -> None:
    if version > max_version:
        raise RunError(
            f"{source} has format {version}; this release reads up to {max_version}. "
            "Upgrade the package."
        )
