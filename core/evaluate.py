"""Score an exported model on a labelled set, without training."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from core.utils import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m core.evaluate", description=__doc__)
    parser.add_argument("model", type=Path, metavar="DIR", help="a directory from study.export")
    parser.add_argument(
        "source",
        metavar="FILE",
        help="anything that the setting `test` takes, or a table of word, gloss and parent",
    )
    parser.add_argument("--wsdeval", metavar="PATH", help="as the setting of that name")
    parser.add_argument(
        "--predictions", type=Path, metavar="OUT", help="write each item as a line of JSON"
    )
    parser.add_argument("--json", action="store_true", help="print everything as one object")
    cli.add_trust_code_argument(parser)
    args = parser.parse_args()

    from core.predictor import Predictor
    from core.utils.console import format_table, stdout
    from core.utils.errors import InputError
    from core.utils.files import write_atomically

    if args.predictions and args.predictions.exists():
        raise InputError(f"--predictions: {args.predictions} exists. Choose another file.")
    result = Predictor(args.model, trust_code=args.trust_code).evaluate_file(
        args.source, args.wsdeval
    )
    if args.predictions:
        lines = (json.dumps(item) + "\n" for item in result.predictions)
        write_atomically(args.predictions, "".join(lines).encode())
    if args.json:
        print(json.dumps(asdict(result)))
        return
    stdout.print(f"Scored {len(result.predictions):,} items")
    for reason, count in result.skipped.items():
        stdout.print(f"Skipped, {reason.replace('_', ' ')}: {count:,}")
    rows = [
        [name, f"{value:.3f}", " to ".join(f"{x:.3f}" for x in result.intervals.get(name, ()))]
        for name, value in result.metrics.items()
        if name.count("/") == 1
    ]
    stdout.print("\n" + format_table(["metric", "value", "95% interval"], rows))


if __name__ == "__main__":
    cli.run_command(main)
