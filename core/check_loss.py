"""Run the contract tests on a loss term, with synthetic data unless --set selects some."""

from core.testing.contracts import parse_check_command, report_checks
from core.utils import cli


def main() -> None:
    settings, has_data = parse_check_command("core.check_loss", __doc__, "extra_loss")

    from core.testing.episode_contracts import ALL_CHECKS, load_check_inputs

    inputs = load_check_inputs(settings if has_data else None)
    report_checks(str(settings.extra_loss), ALL_CHECKS["extra_loss"], settings, inputs)


if __name__ == "__main__":
    cli.run_command(main)
