"""Print the tables of docs/results.md: tests on ALL over three seeds, and ablations on dev."""

import argparse
from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.runs import create_trainer, get_inputs, map_in_parallel
from core.config.data_settings import DEV_FOLD_COUNT, SEMCOR
from core.config.parsing import format_value, split_overrides
from core.config.settings import Settings
from core.evaluation.intervals import Ratios, compute_confidence_intervals, compute_values
from core.evaluation.metric import Metrics
from core.evaluation.published import get_published_results
from core.evaluation.registry import (
    THESIS_VARIANT,
    add_variant,
    get_summary_titles,
    list_task_metrics,
)
from core.training.baselines import FROZEN_ENCODER_BASELINE, evaluate_baselines
from core.utils import cli
from core.utils.errors import InputError
from study.spaces.space_file import find_space_file, load_space

SPACES = ("best_living_thing", "best_artifact", "best_entity")
SEEDS = (1, 2, 3)
"""Not 0, which the settings were chosen with."""
TEST_TITLES = {metric.name: metric.title for metric in list_task_metrics() if metric.title} | {
    "hypernym/wu_palmer_thesis": "thesis's Wu-Palmer",
    "wsd/official_f1": "official F1",
}
Changes = dict[str, Any]
WITHOUT_BOXES: Changes = {"model": "bert_nn"}
FOLD_ABLATIONS: list[Changes] = [{}, WITHOUT_BOXES, {"topics": False}, {"rule": "blend"}]
ABLATIONS: list[Changes] = [
    {}, WITHOUT_BOXES, {"model": "metricwsd"}, {"rule": "blend"}, {"rule": "thesis"},
    {"glosses": False}, {"extra_evidence": False}, {"topics": False}, {"word_traits": False},
    {"rivals": False}, {"parent_weight": 0}, {"sense_weight": 0}, {"negative_weight": None},
    {"hidden": 0}, {"pooling": "last"},
    *({"box_dim": box_dim} for box_dim in (2, 4, 8, 16, 32, 128)),
]  # fmt: skip


def _apply_changes(settings: Settings, **changes: Any) -> Settings:
    return Settings(**settings.to_json() | {"select_by": "dev/hypernym/mrr"} | changes)


def _evaluate_dev(settings: Settings) -> Metrics:
    trainer = create_trainer(settings)
    return list(trainer.train_epochs())[trainer.best_epoch - 1]


def _evaluate_test(settings: Settings) -> tuple[Metrics, Ratios]:
    """Return the dev metrics and the test ratios."""
    trainer = create_trainer(settings)
    ratios = trainer.run_to_completion().test.ratios
    return trainer.history[trainer.best_epoch - 1], ratios


def _average_metrics(runs: list[Metrics]) -> Metrics:
    """A run with no items for a metric is excluded from its mean."""
    return {name: float(np.mean([run[name] for run in runs if name in run])) for name in runs[0]}


def _format_percentages(
    metrics: Metrics, prefix: str, names: Iterable[str], intervals: Any = None
) -> list[str]:
    cells = []
    for name in (prefix + name for name in names):
        cells.append(f"{100 * metrics[name]:.1f}" if name in metrics else "")
        if name in (intervals or {}):
            cells[-1] += " ({:.0f} to {:.0f})".format(*np.multiply(intervals[name], 100))
    return cells


def _print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = ([title, *header], ["---"] * (len(header) + 1), *rows)
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def _print_dev_table(title: str, results: Iterable[tuple[str, Metrics]]) -> None:
    titles = get_summary_titles()
    rows = [[label, *_format_percentages(metrics, "dev/", titles)] for label, metrics in results]
    _print_table(title, [*titles.values()], rows)


def print_test_tables(settings: Settings) -> None:
    baselines = evaluate_baselines(settings, get_inputs(settings))
    seeded = [_apply_changes(settings, seed=seed) for seed in SEEDS]
    dev_runs, test_runs = zip(*map_in_parallel(_evaluate_test, seeded), strict=True)
    means = {model: compute_values(ratios) for model, ratios in baselines.ratios.items()}
    # The value is the mean over seeds. Its interval resamples the seeds' pooled predictions.
    means["ours"] = _average_metrics(list(map(compute_values, test_runs)))
    pooled = {name: tuple(np.mean([run[name] for run in test_runs], 0)) for name in test_runs[0]}
    lemmas = baselines.test_lemmas

    def format_row(label: str, model: str, ratios: Ratios, prefix: str = "test/") -> list[str]:
        selected = {key: ratios[key] for name in TEST_TITLES if (key := prefix + name) in ratios}
        intervals = compute_confidence_intervals(selected, lemmas)
        return [label, *_format_percentages(means[model], prefix, TEST_TITLES, intervals)]

    rows = [
        [label.split(",")[0], *_format_percentages(metrics, "test/", TEST_TITLES)]
        for label, metrics in get_published_results(settings).items()
    ]
    rows += [format_row(model, model, ratios) for model, ratios in baselines.ratios.items()]
    rows.append(format_row("ours", "ours", pooled))
    frozen = FROZEN_ENCODER_BASELINE
    names = [key for name in TEST_TITLES if (key := f"test/{name}") in means[frozen]]
    gains = {name: means["ours"][name] - means[frozen][name] for name in names}
    intervals = compute_confidence_intervals(
        {name: pooled[name] for name in names}, lemmas, baselines.ratios[frozen]
    )
    rows.append(
        ["what the boxes add", *_format_percentages(gains, "test/", TEST_TITLES, intervals)]
    )
    rows.append(
        format_row("ours, without SemEval-2007", "ours", pooled, "test/without_semeval2007/")
    )
    thesis_names = [add_variant(name, THESIS_VARIANT) for name in TEST_TITLES]
    cells = _format_percentages(means["ours"], "test/", thesis_names)
    rows.append(["ours, by the thesis's rule", *cells])
    _print_table(str(settings.root), [*TEST_TITLES.values()], rows)
    results = ("ours", _average_metrics(list(dev_runs))), (frozen, means[frozen])
    _print_dev_table(f"{settings.root}, dev", results)


def print_ablation_table(settings: Settings, ablations: list[Changes], fold_count: int) -> None:
    unchanged = _apply_changes(settings)
    ablations = [c for c in ablations if not c or _apply_changes(settings, **c) != unchanged]
    runs = [
        _apply_changes(settings, seed=SEEDS[0], dev_fold=fold, **changes)
        for fold in range(fold_count)
        for changes in ablations
    ]
    metrics = list(map_in_parallel(_evaluate_dev, runs))
    results = [
        (
            ", ".join(f"`{k}: {format_value(v)}`" for k, v in changes.items()) or "unchanged",
            _average_metrics(metrics[index :: len(ablations)]),
        )
        for index, changes in enumerate(ablations)
    ]
    _print_dev_table(
        f"{settings.root}, {f'{fold_count} folds' if fold_count > 1 else 'dev'}", results
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument(
        "spaces", nargs="*", default=SPACES, metavar="SPACE", help="one-trial spaces"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--ablate", action="store_true", help="change one setting at a time, on dev")
    mode.add_argument("--folds", action="store_true", help="the main ablations, on each dev fold")
    cli.add_set_argument(parser)
    args = parser.parse_args()
    for name in args.spaces:
        space = load_space(find_space_file(name), {"test": "all"} | split_overrides(args.set))
        settings = space.build_settings({})
        if args.folds:
            if {settings.get_source(split) for split in ("train", "dev")} != {SEMCOR}:
                raise InputError("--folds needs SemCor as both train and dev.")
            print_ablation_table(settings, FOLD_ABLATIONS, DEV_FOLD_COUNT)
        elif args.ablate:
            print_ablation_table(settings, ABLATIONS, 1)
        else:
            print_test_tables(settings)


if __name__ == "__main__":
    cli.run_command(main)
