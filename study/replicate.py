"""Run a study's best configurations again on fresh seeds, so that the best mean wins."""

import argparse
import json

from core.utils import cli
from core.utils.console import stdout
from core.utils.temporary import redirect_temporary_files
from study.execution.placement import add_placement_arguments, parse_placement
from study.storage.store import add_store_argument


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.replicate", description=__doc__)
    parser.add_argument("study", metavar="STUDY")
    parse_count = cli.parse_positive_integer
    parser.add_argument("--top", type=parse_count, default=3, metavar="N", help="default: 3")
    parser.add_argument("--seeds", type=parse_count, default=5, metavar="N", help="default: 5")
    parser.add_argument("--json", action="store_true")
    cli.add_trust_code_argument(parser)
    add_store_argument(parser)
    add_placement_arguments(parser)
    args = parser.parse_args()
    redirect_temporary_files()
    if args.seeds < 2:
        parser.error("--seeds: an interval needs at least 2")
    placement = parse_placement(args.address, args.cpus, args.gpus, args.parallel)

    from study.analysis.progress import get_progress
    from study.analysis.replicates import format_replicates, replicates_to_json
    from study.storage.repository import StudyRepository
    from study.workflows.replicate import replicate_study

    repository = StudyRepository(args.store, args.study, args.trust_code)
    repository = replicate_study(repository, args.top, args.seeds, placement)
    trials = repository.list_trials()
    progress = get_progress(repository, trials)
    if args.json:
        print(json.dumps({"provisional": progress.is_provisional} | replicates_to_json(trials)))
    else:
        stdout.print(f"{progress.note}\n{format_replicates(trials)}")


if __name__ == "__main__":
    cli.run_command(main)
