"""Measure each target against its baseline, in one run."""

import argparse
import json
import pkgutil
from dataclasses import asdict

from core.utils import cli
from core.utils.console import format_table, stderr, stdout

# By import path, so that --gpu imports none of the others.
BENCHMARKS = {
    "epoch": "commands:measure_small_epochs",
    "large_epoch": "commands:measure_large_epochs",
    "study": "commands:measure_study",
    "corpora": "commands:measure_corpora",
    "predict": "commands:measure_prediction",
    "prepare": "commands:measure_preparation",
    "ontology": "ontology:measure_growth",
    "tag": "tagging:measure_tagging",
    "step": "fine_tuning:measure_step",
    "search": "search:measure_search",
    "scale": "scale:measure_scaling",
}
GPU_BENCHMARK = "gpu:measure_gpu"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--only", nargs="+", choices=BENCHMARKS)
    selection.add_argument(
        "--gpu", action="store_true", help="check and time a GPU, with no Ray or downloads"
    )
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    paths = [GPU_BENCHMARK] if args.gpu else [BENCHMARKS[n] for n in args.only or BENCHMARKS]
    results = []
    for path in paths:
        for result in pkgutil.resolve_name(f"benchmarks.{path}")():
            stderr.print(f"{result.name}: {result.ratio:,.2f} ({result.detail})")
            results.append(result)
    if args.json:
        print(json.dumps([asdict(result) for result in results], indent=2))
        return
    rows = [
        [r.name, f"{r.ratio:,.2f}", f"{r.target:,g}", "met" if r.ratio >= r.target else "MISSED"]
        for r in results
    ]
    stdout.print(format_table(["", "ratio", "target", ""], rows))


if __name__ == "__main__":
    cli.run_command(main)
