"""Print the table of docs/results.md on taxonomy expansion, over three seeds."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.results import SEEDS, WITHOUT_BOXES
from benchmarks.runs import create_trainer
from core.config.parsing import split_overrides
from core.config.settings import Settings
from core.evaluation.metric import Metrics
from core.inference.model_directory import write_model_directory
from core.predictor import Predictor
from core.training.full_model import build_full_model
from core.utils import cli
from core.utils.console import format_table, stdout
from study.spaces.space_file import load_space

SPACE_FILE = Path(__file__).parents[1] / "examples" / "instruments" / "space.yaml"
METRIC_NAMES = ("accuracy", "mrr", "wu_palmer", "geometry/mrr", "calibration_error")


def evaluate_new_terms(settings: Settings, path: Path) -> tuple[Metrics, list[float]]:
    """Train and export as a user would. Return the metrics on `path`, and the MRR's interval."""
    tested_model = create_trainer(settings).run_to_completion().model.to_archive()
    with tempfile.TemporaryDirectory() as directory:
        model = build_full_model(settings, tested_model)
        write_model_directory(Path(directory, "model"), model, copy_encoder=False)
        result = Predictor(Path(directory, "model")).evaluate_file(path)
    stdout.print(f"{path}: {len(result.predictions)} terms, skipped {result.skipped}")
    return result.metrics, result.intervals["hypernym/mrr"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.expansion", description=__doc__)
    parser.add_argument(
        "directories",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="has taxonomy.csv and new_terms.csv",
    )
    cli.add_set_argument(parser)
    args, rows = parser.parse_args(), []
    for directory in args.directories:
        overrides = {"taxonomy": str(directory / "taxonomy.csv")} | split_overrides(args.set)
        space = load_space(SPACE_FILE, {"box_dim": 32} | overrides)
        for label, runs in (
            ("without boxes", [WITHOUT_BOXES]),
            ("ours", [{"seed": seed} for seed in SEEDS]),
        ):
            results = [
                evaluate_new_terms(space.build_settings(params), directory / "new_terms.csv")
                for params in runs
            ]
            values = [[100 * m[f"hypernym/{name}"] for m, _ in results] for name in METRIC_NAMES]
            interval = 100 * np.mean([interval for _, interval in results], 0)
            cells = [f"{np.mean(v):.1f} ± {np.std(v):.1f}" for v in values]
            rows.append(
                [f"{directory.name}, {label}", *cells, "{:.0f} to {:.0f}".format(*interval)]
            )
    stdout.print(format_table(["", *METRIC_NAMES, "mrr's interval"], rows))


if __name__ == "__main__":
    cli.run_command(main)
