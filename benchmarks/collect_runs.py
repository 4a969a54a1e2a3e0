"""Train the runs that a surface of the search benchmark is fitted to, and write them beside it.

Sobol points of the space run once each, on the dev folds in turn. The best few then run on every
fold, which measures the noise where a search ends.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import qmc

from benchmarks.search_methods import SpaceTrainer
from core.config.data_settings import DEV_FOLD_COUNT
from core.config.parsing import split_overrides
from core.evaluation.registry import FALSE_CONTAINMENT
from core.utils import cli
from study.spaces.space import Params
from study.spaces.space_file import load_space

POINT_COUNT, REPEATED_COUNT = 128, 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.collect_runs", description=__doc__)
    parser.add_argument("space", type=Path)
    cli.add_set_argument(parser)
    args = parser.parse_args()
    space = load_space(args.space, split_overrides(args.set))
    trainer, rows = SpaceTrainer(space), list[dict[str, Any]]()

    def add_run(configuration: Params, seed: int, is_repeat: bool) -> None:
        params = configuration | {"seed": seed, "dev_fold": seed % DEV_FOLD_COUNT}
        metrics = trainer.run_dev(params)
        results = {"value": space.objective[0], "false_containment": FALSE_CONTAINMENT}
        rows.append(params | {"is_repeat": int(is_repeat)})
        rows[-1] |= {column: round(metrics[name], 4) for column, name in results.items()}
        pd.DataFrame(rows).to_csv(args.space.with_suffix(".csv"), index=False)

    points = [
        {name: d.get_quantile(q) for (name, d), q in zip(space.search.items(), row, strict=True)}
        for row in qmc.Sobol(len(space.search), seed=0).random(POINT_COUNT).tolist()
    ]
    for seed, point in enumerate(points):
        add_run(point, seed, is_repeat=False)
    runs = pd.DataFrame(rows).query(f"false_containment <= {space.fixed['max_false_containment']}")
    gains = runs.value - runs.groupby("dev_fold").value.transform("median")
    for index in gains.nlargest(REPEATED_COUNT).index:
        for seed in range(POINT_COUNT, POINT_COUNT + DEV_FOLD_COUNT):
            add_run(points[index], seed, is_repeat=True)


if __name__ == "__main__":
    cli.run_command(main)
