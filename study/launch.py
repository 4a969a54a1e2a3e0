"""Run a hyperparameter study. The same command resumes it, and a larger budget extends it."""

import argparse
import sys

from core.utils import cli
from core.utils.console import stdout
from core.utils.errors import RunError
from core.utils.temporary import redirect_temporary_files
from study.execution.placement import (
    add_placement_arguments,
    parse_placement,
)
from study.storage.store import add_store_argument


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m study.launch", description=__doc__)
    parser.add_argument("--space", required=True, metavar="NAME|FILE", help="e.g. small_dims")
    parser.add_argument("--name", metavar="STUDY", help="default: the space's name")
    parser.add_argument(
        "--trials", type=cli.parse_positive_integer, metavar="N", help="runs before the replicates"
    )
    parser.add_argument("--time", metavar="4h", help="start no trial after this total time")
    cli.add_set_argument(parser)
    parser.add_argument(
        "--from", dest="source", metavar="STUDY", help="begin with a study's compatible results"
    )
    parser.add_argument("--dry-run", action="store_true", help="only validate and print the plan")
    add_store_argument(parser)
    add_placement_arguments(parser)
    parser.add_argument(
        "--checkpoints", metavar="DIR|URI", help="a shared path or s3:// URI (default: the store)"
    )
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    redirect_temporary_files()

    from core.config.parsing import split_overrides
    from study.spaces.space_file import find_space_file
    from study.workflows.launch import LaunchRequest, describe_launch, launch_study
    from study.workflows.resume import StudyChangedError

    request = LaunchRequest(
        source=find_space_file(args.space),
        store=args.store,
        name=args.name,
        overrides=split_overrides(args.set),
        trials=args.trials,
        time=args.time,
        from_study=args.source,
        placement=parse_placement(args.address, args.cpus, args.gpus, args.parallel),
        checkpoints=args.checkpoints,
    )
    name, store = request.study_name, args.store
    try:
        if args.dry_run:
            stdout.print(describe_launch(request))
            return
        repository = launch_study(request)
    except StudyChangedError as error:
        raise error.add_command(store, name, *sys.argv[1:]) from None

    from study.search.ranking import find_winner

    if not find_winner(repository.list_trials()):
        raise RunError(f"No usable trial. See: {store.format_command('study.status', name)}")
    stdout.print(f"Next:   {store.format_command('study.ui', name)}")
    stdout.print(f"        {store.format_command('study.export', name, name + '_model')}")


if __name__ == "__main__":
    cli.run_command(main)
