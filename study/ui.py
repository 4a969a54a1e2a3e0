"""Serve the MLflow UI for this store, on loopback only."""

import argparse
import contextlib
import webbrowser

from core.utils import cli
from core.utils.console import stdout
from core.utils.errors import InputError
from study.storage.store import add_store_argument


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study.ui", description=__doc__)
    parser.add_argument("study", nargs="?", metavar="STUDY", help="default: the newest")
    parser.add_argument("--port", type=int, help="default: 5000, or any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")
    add_store_argument(parser)
    args = parser.parse_args()
    if args.port is not None and not 0 < args.port < 65536:
        parser.error("--port must be from 1 to 65535")
    if not (names := args.store.list_studies()):
        raise InputError(f"No studies in {args.store.path}. Launch one, or give --store.")

    from study.storage.repository import StudyRepository
    from study.tracking.server import serve_ui
    from study.workflows.ui import prepare_experiment

    repository = max(
        (StudyRepository(args.store, name) for name in ([args.study] if args.study else names)),
        key=lambda r: r.attributes["created"],
    )
    path = prepare_experiment(repository)
    with serve_ui(args.store, args.port) as (base_url, wait_for_exit):
        url = base_url + path
        stdout.print(f"{repository.name} in MLflow (Ctrl-C to stop):\n{url}")
        if stdout.is_terminal and not args.no_browser:
            webbrowser.open(url)
        with contextlib.suppress(KeyboardInterrupt):
            wait_for_exit()


if __name__ == "__main__":
    cli.run_command(main)
