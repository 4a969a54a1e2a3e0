"""Running a component's contract checks: the required ones before a run, or all as a command."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from core.config.component_loader import describe_error
from core.config.data_settings import DataSettings
from core.config.parsing import parse_settings
from core.config.settings import Settings
from core.utils import cli
from core.utils.console import stdout
from core.utils.errors import InputError, RunError

Check = Callable[..., None]


def assert_condition(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def run_check(check: Check, *arguments: Any) -> str | None:
    """Return why it failed, or None."""
    try:
        check(*arguments)
    except Exception as error:
        return describe_error(error)
    return None


def require_checks(name: str, checks: Sequence[Check], *arguments: Any) -> None:
    """Raise InputError if the component `name` fails one."""
    for check in checks:
        if reason := run_check(check, *arguments):
            raise InputError(f"{name} fails {check.__name__}: {reason}")


def parse_check_command(module: str, description: str, setting: str) -> tuple[Settings, bool]:
    """Return the settings, and whether `--set` selects any data."""
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("name", metavar="FILE.py:Class", help="or a registered name")
    cli.add_set_argument(parser)
    args = parser.parse_args()
    settings, values = parse_settings([*args.set, f"{setting}={args.name}"])
    if not getattr(settings, setting) or not settings.is_applicable(setting):
        raise InputError(f"{setting}: {args.name} would not be used with {settings.model}.")
    return settings, not values.keys().isdisjoint(DataSettings.model_fields)


def report_checks(name: str, checks: Sequence[Check], *arguments: Any) -> None:
    """Print each result, and raise RunError if any check fails."""
    failure_count = 0
    for check in checks:
        reason = run_check(check, *arguments)
        failure_count += reason is not None
        stdout.print(f"FAILED {check.__name__}: {reason}" if reason else f"passed {check.__name__}")
    if failure_count:
        raise RunError(f"{name} fails {failure_count} of {len(checks)} checks.")
