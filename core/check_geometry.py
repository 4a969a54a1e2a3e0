"""Run the contract tests on a geometry, with synthetic data and no downloads."""

from core.testing.contracts import parse_check_command, report_checks
from core.utils import cli


def main() -> None:
    settings, _ = parse_check_command("core.check_geometry", __doc__, "model")

    from core.testing.geometry_contract import list_checks

    report_checks(settings.model, list_checks(settings), settings)


if __name__ == "__main__":
    cli.run_command(main)
