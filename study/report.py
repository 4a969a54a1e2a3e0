"""Write a study's report as one HTML file, with its tables and figures for a paper."""

import argparse
from pathlib import Path

from core.utils import cli
from study.storage.store import add_store_argument


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.report", description=__doc__)
    parser.add_argument("study", metavar="STUDY")
    parser.add_argument("--out", type=Path, metavar="FILE.html", help="default: in the store")
    parser.add_argument(
        "--pair", nargs=2, action="append", metavar="SENSE", help="plot these two senses' regions"
    )
    parser.add_argument("--node", metavar="SENSE", help="plot the sense graph under this sense")
    cli.add_trust_code_argument(parser)
    add_store_argument(parser)
    args = parser.parse_args()
    if args.out and args.out.suffix.lower() not in (".html", ".htm"):
        parser.error("--out must end in .html")

    from study.analysis.report import write_report
    from study.storage.repository import StudyRepository

    repository = StudyRepository(args.store, args.study, args.trust_code)
    html_path, is_running = args.out or repository.report_path, args.store.is_running(args.study)
    paths = write_report(repository, html_path, args.pair, args.node, is_running)
    print(*paths, sep="\n")


if __name__ == "__main__":
    cli.run_command(main)
