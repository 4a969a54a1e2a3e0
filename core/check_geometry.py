"""Run the contract tests on a geometry, with synthetic data and no downloads."""

import argparse

from core.utils import cli
from core.utils.errors import RunError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m core.check_geometry", description=__doc__)
    parser.add_argument("model", metavar="FILE.py:Class", help="or a registered geometry's name")
    cli.add_set_argument(parser)
    args = parser.parse_args()

    from core.config.parsing import parse_settings

    settings, _ = parse_settings([*args.set, f"model={args.model}"])

    from core.testing.geometry_contract import list_checks, run_check
    from core.utils.console import stdout

    checks, failure_count = list_checks(settings), 0
    for check in checks:
        reason = run_check(check, settings)
        failure_count += reason is not None
        stdout.print(f"FAILED {check.__name__}: {reason}" if reason else f"passed {check.__name__}")
    if failure_count:
        raise RunError(f"{settings.model} fails {failure_count} of {len(checks)} checks.")


if __name__ == "__main__":
    cli.run_command(main)
