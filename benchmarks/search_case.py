"""One real search: its winner against the defaults and stock TPE's winner, on fresh blocks."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna

from benchmarks.search import RUN_COUNT
from benchmarks.search_methods import SpaceTrainer, run_stock_tpe, run_study
from core.config.data_settings import DEV_FOLD_COUNT
from core.config.parsing import split_overrides
from core.evaluation.registry import FALSE_CONTAINMENT
from core.utils import cli
from core.utils.console import format_table, stdout
from study.analysis.level_comparison import compute_mean_interval
from study.analysis.search_outcome import SearchOutcome
from study.search.race import count_replicates
from study.search.ranking import find_winner
from study.spaces.space import Replication
from study.spaces.space_file import load_space

FRESH_SEEDS = range(10_000, 10_010)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search_case", description=__doc__)
    parser.add_argument("space", type=Path)
    cli.add_set_argument(parser)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = replace(load_space(args.space, split_overrides(args.set)), trials=RUN_COUNT)
    trainer, trial_count = SpaceTrainer(space), RUN_COUNT - count_replicates(space, Replication())
    trials = run_study(replace(space, trials=trial_count, replicate=Replication()), trainer.run_dev)
    winner = find_winner(trials)
    assert winner
    stdout.print(SearchOutcome(trials, winner).describe_gain())
    configurations = {
        "winner": winner.trial.configuration,
        "defaults": space.fill_params({}),
        "stock TPE": run_stock_tpe(space, trainer.run_dev),
    }
    # Both searches ran on fold 0.
    blocks = [{"seed": s, "dev_fold": 1 + s % (DEV_FOLD_COUNT - 1)} for s in FRESH_SEEDS]
    runs = {k: [trainer.run_test(c | block) for block in blocks] for k, c in configurations.items()}
    rows, limit = [], space.fixed["max_false_containment"]
    for name, configuration in configurations.items():
        stdout.print(f"{name}: {space.format_params(configuration)}")
        rows.append([name, str(sum(run[FALSE_CONTAINMENT] <= limit for run in runs[name]))])
        for metric in (space.objective[0], space.objective[0].replace("dev/", "test/")):
            own, best = (np.array([run[metric] for run in runs[k]]) for k in (name, "winner"))
            gains = compute_mean_interval((best - own).tolist())
            rows[-1] += [f"{own.mean():.3f}", " ".join(f"{x:+.3f}" for x in gains if x is not None)]
    gain_title = "winner's gain, 95% interval"
    stdout.print(format_table(["", "feasible", "dev", gain_title, "test", gain_title], rows))


if __name__ == "__main__":
    cli.run_command(main)
