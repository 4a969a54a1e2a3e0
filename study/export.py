"""Write a study's winner as a self-contained model directory."""

import argparse
from pathlib import Path

from core.utils import cli
from core.utils.console import stdout
from study.storage.store import add_store_argument


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.export", description=__doc__)
    parser.add_argument("study", metavar="STUDY")
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("--trial", type=int, metavar="N", help="another complete trial")
    cli.add_as_tested_argument(parser)
    cli.add_trust_code_argument(parser)
    add_store_argument(parser)
    args = parser.parse_args()

    from core.inference.model_directory import check_output_directory
    from study.analysis.progress import get_progress
    from study.storage.repository import StudyRepository
    from study.workflows.export import export_trial, load_full_model, load_result, select_trial

    check_output_directory(args.directory)
    repository = StudyRepository(args.store, args.study, args.trust_code)
    trial = select_trial(repository, args.trial)
    result = load_result(repository, trial)
    full_model = None if args.as_tested else load_full_model(repository, trial, result)
    export_trial(repository, trial, result, full_model, args.directory)
    if note := get_progress(repository, repository.list_trials()).note:
        stdout.print(note)
    stdout.print(f"Wrote trial #{trial.number} ({trial.status}) to {args.directory}")
    if full_model:
        stdout.print("It includes the held-out examples. To evaluate it, export with --as-tested.")
    options = ["--trust-code"] * bool(trial.settings.geometry_file)
    command = cli.format_command("core.predict", args.directory, *options)
    stdout.print(f'Next: {command} --text "..." --word WORD')


if __name__ == "__main__":
    cli.run_command(main)
