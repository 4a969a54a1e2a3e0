"""Show a study's findings and leaderboard, even while it runs; compare studies; or list them."""

import argparse
import json

from core.utils import cli
from core.utils.console import stdout
from study.storage.store import add_store_argument


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.status", description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY")
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--top", type=cli.parse_positive_integer, default=30, metavar="N", help="rows to show"
    )
    add_store_argument(parser)
    args = parser.parse_args()

    from study.analysis import status_views
    from study.storage.repository import StudyRepository

    store = args.store
    repositories = [StudyRepository(store, name) for name in args.studies or store.list_studies()]
    if args.json and not args.studies:
        print(json.dumps({r.name: status_views.study_to_json(r) for r in repositories}))
    elif args.json:
        studies = status_views.comparison_to_json(repositories)
        print(json.dumps(studies[args.studies[0]] if len(args.studies) == 1 else studies))
    elif not repositories:
        command = store.format_command("study.launch", "--space", "smoke")
        stdout.print(f"No studies in {store.path}. Try: {command}")
    elif len(repositories) == 1:
        stdout.print(status_views.format_leaderboard(repositories[0], args.top))
    elif args.studies:
        stdout.print(status_views.format_study_comparison(repositories))
    else:
        stdout.print(status_views.format_study_list(repositories))


if __name__ == "__main__":
    cli.run_command(main)
