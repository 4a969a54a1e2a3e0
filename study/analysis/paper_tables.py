"""A study's compact tables. The rows of one table are always from one test set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from core.config.data_settings import HELD_OUT_SPLITS
from core.config.parsing import format_value
from core.evaluation.metric import Metrics
from core.evaluation.published import get_published_results
from core.evaluation.registry import FALSE_CONTAINMENT, to_gain_name
from study.analysis.beta_effects import BETA_METRIC
from study.analysis.effects import EffectAnalysis
from study.analysis.leaderboard import group_by_data
from study.analysis.metric_groups import (
    GROUPS,
    MAIN_TASK_METRICS,
    format_metric_title,
    list_metric_groups,
)
from study.analysis.progress import get_progress
from study.analysis.replicates import compute_margin
from study.analysis.table import Cell, Rows, Table
from study.search import ranking
from study.search.result import ConfigurationResult
from study.spaces.space import EVALUATION_SETTINGS, Space
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

LEADERBOARD_LENGTH = 10
TEST_METRICS = [f"test/{name}" for name in MAIN_TASK_METRICS]
DEV_METRICS = [f"dev/{name}" for name in MAIN_TASK_METRICS]
TASK_TITLES = [*map(format_metric_title, TEST_METRICS)]
GEOMETRY_COMPARISON_METRICS = [
    "hierarchy/average_precision",
    "wsd/geometry/accuracy",
    "hypernym/geometry/mrr",
]
INTERVAL_NOTE = "Means ± half the 95% interval"


@dataclass(frozen=True)
class StudyTables:
    effects: list[Table]
    geometries: list[Table]
    winner: list[Table]
    """Its comparisons with the baselines and with published results on the same test set."""
    detail: list[Table]

    def __iter__(self) -> Iterator[Table]:
        return iter([*self.effects, *self.geometries, *self.winner, *self.detail])


def build_tables(
    repository: StudyRepository, trials: list[Trial], analysis: EffectAnalysis
) -> StudyTables:
    tables, all_results = StudyTables([], [], [], []), ranking.rank_results(trials)
    unit = _get_unit_name(repository.space)
    for split, group in product(HELD_OUT_SPLITS, list_metric_groups(repository.space.objective)):
        caption = f"{group.title}, on {split}. {INTERVAL_NOTE} over {unit}."
        metrics, name = [f"{split}/{m}" for m in group.metrics], f"effects_{group.name}_{split}"
        if table := _build_effect_table(analysis, name, caption, metrics, with_variant=False):
            tables.effects.append(table)
    for (size, effects), split in product(analysis.geometry_effects.items(), HELD_OUT_SPLITS):
        caption = f"Geometries with equal {size}, on {split}. {INTERVAL_NOTE} over {unit}."
        name = f"geometries_by_{size.replace(' ', '_')}_{split}"
        metrics = [f"{split}/{m}" for m in GEOMETRY_COMPARISON_METRICS]
        if table := _build_effect_table(EffectAnalysis(effects), name, caption, metrics, True):
            tables.geometries.append(table)
    for number, (data_name, data_trials) in enumerate(group_by_data(trials).items(), 1):
        suffix, note = (f"_{number}", f" with {data_name}") if data_name else ("", "")
        numbers = {trial.number for trial in data_trials}
        if results := [result for result in all_results if result.trial.number in numbers]:
            tables.winner.extend(_build_winner_tables(repository, results[0], suffix, note))
            trial = results[0].trial
            section = tables.winner if trial.settings.test == "all" else tables.detail
            section.extend(_build_published_tables(trial, suffix, note))
            tables.detail.append(_build_ranking_table(results, suffix, note))
        tables.detail.extend(_build_best_value_tables(data_trials, results, suffix, note))
    notice = get_progress(repository, trials).label
    return StudyTables(
        *([replace(t, notice=notice) for t in group] for group in vars(tables).values())
    )


def _get_unit_name(space: Space) -> str:
    return "seeds and dev folds" if len(space.dev_folds) > 1 else "seeds"


def build_overview_table(space: Space, analysis: EffectAnalysis) -> Table | None:
    """One wide table, for the terminal."""
    hierarchy, geometry = ([f"dev/{name}" for name in group.metrics] for group in GROUPS[:2])
    metrics = [*dict.fromkeys([*space.objective, *hierarchy, *geometry[::2], BETA_METRIC])]
    caption = f"On dev. {INTERVAL_NOTE}."
    return _build_effect_table(analysis, "effects", caption, metrics, with_variant=True)


def _build_effect_table(
    analysis: EffectAnalysis, name: str, caption: str, metrics: list[str], with_variant: bool
) -> Table | None:
    cells: dict[str, dict[str, dict[str, Cell]]] = {}
    counts: dict[tuple[str, str], tuple[int, int]] = {}
    for effect in analysis.effects:
        if effect.metric in metrics and effect.setting not in EVALUATION_SETTINGS:
            level = format_value(effect.level)
            row = cells.setdefault(effect.setting, {}).setdefault(level, {})
            if effect.missing_count > counts.get((effect.setting, level), (0,))[0]:
                counts[effect.setting, level] = effect.missing_count, effect.run_count
            row[effect.metric] = Cell(effect.mean, effect.margin, effect.outcome)
    measured = {effect.metric for effect in analysis.effects if effect.mean is not None}
    if not cells or not (metrics := [metric for metric in metrics if metric in measured]):
        return None
    suffixes = {
        key: f" ({used} of {used + missing} runs)" for key, (missing, used) in counts.items()
    }
    if counts:
        caption += " A run that failed or was infeasible counts as the worst."
    sections = {
        setting: [
            (level + suffixes.get((setting, level), ""), [row.get(m, Cell()) for m in metrics])
            for level, row in rows.items()
        ]
        for setting, rows in cells.items()
    }
    return Table(name, caption, [format_metric_title(m, with_variant) for m in metrics], sections)


def _build_winner_tables(
    repository: StudyRepository, best: ConfigurationResult, suffix: str, note: str
) -> Iterator[Table]:
    baselines = repository.get_baselines(best.trial)

    def build_row(label: str, names: list[str]) -> Rows:
        cells = []
        for name in names:
            low, high = best.intervals.get(name, (0, 0))
            cells.append(Cell(best.metrics.get(name), interval=(low, high) * (low < high)))
        return [(label, cells)] if best.metrics.keys() & set(names) else []

    rows = _to_rows(baselines, TEST_METRICS) + build_row("best configuration", TEST_METRICS)
    rows += build_row("gain over frozen encoder", [*map(to_gain_name, TEST_METRICS)])
    seeds = f"{len(best.runs)} seeds" if len(best.runs) > 1 else "one seed"
    subject = f"The best configuration{note} and the baselines"
    if rows:
        caption = f"{subject}, on test, over {seeds}. Means, with 95% intervals over test lemmas."
        yield Table(f"results{suffix}", caption, TASK_TITLES, {"": rows})
    if best.metrics.keys() & set(DEV_METRICS):
        rows = [
            *_to_rows(baselines, DEV_METRICS),
            ("best configuration", _to_cells(best, DEV_METRICS)),
        ]
        unit = _get_unit_name(repository.space)
        caption = f"{subject}, on dev, over {seeds}. {INTERVAL_NOTE} over {unit}."
        yield Table(f"results_dev{suffix}", caption, TASK_TITLES, {"": rows})


def _build_published_tables(trial: Trial, suffix: str, note: str) -> Iterator[Table]:
    if published := get_published_results(trial.settings):
        rows = _to_rows({k.partition(",")[0]: row for k, row in published.items()}, TEST_METRICS)
        caption = f"The thesis's results{note} on ALL, " + (
            "this study's test set."
            if trial.settings.test == "all"
            else "which is not this study's test set, so they are not comparable with it."
        )
        yield Table(f"published{suffix}", caption, TASK_TITLES, {"": rows})


def _build_ranking_table(results: list[ConfigurationResult], suffix: str, note: str) -> Table:
    names = _list_ranking_metrics(results[0].trial)
    sections: dict[str, Rows] = {}
    for result in results[:LEADERBOARD_LENGTH]:
        heading = "on fresh seeds" if result.is_replicated else "on the seeds of the search"
        row = f"#{result.trial.number} {result.label}", _to_cells(result, names)
        sections.setdefault(heading, []).append(row)
    unit = _get_unit_name(results[0].trial.space)
    caption = f"The best configurations{note}, on dev. {INTERVAL_NOTE} over {unit}."
    caption += " The order allows for each run's fold." * ("folds" in unit)
    return Table(f"leaderboard{suffix}", caption, [*map(format_metric_title, names)], sections)


def _build_best_value_tables(
    trials: list[Trial], results: list[ConfigurationResult], suffix: str, note: str
) -> Iterator[Table]:
    """`trials` and `results` are ranked, and have the same dev set."""
    names, sections = _list_ranking_metrics(trials[0]), {}
    for setting, dimension in trials[0].space.search.items():
        best = ranking.find_best_by_value(trials, results, setting) if dimension.values else {}
        rows = [
            (f"{format_value(value)}: {_format_entry(best[value])}", _to_cells(best[value], names))
            for value in dimension.values or ()
            if value in best
        ]
        if len(rows) > 1 and setting != "seed":
            sections[setting] = rows
    caption = (
        f"The best for each value{note}, on dev, or the nearest to feasible. Selection inflates "
        "these, so they do not measure effects."
    )
    if sections:
        yield Table(f"best_by_value{suffix}", caption, [*map(format_metric_title, names)], sections)


def _list_ranking_metrics(trial: Trial) -> list[str]:
    names = dict.fromkeys([*trial.space.objective, FALSE_CONTAINMENT])
    return [name for name in names if name in trial.metrics][:2]


def _format_entry(entry: ConfigurationResult | Trial) -> str:
    if isinstance(entry, Trial):
        return f"#{entry.number}, {entry.state if entry.is_feasible else 'infeasible'}"
    return f"#{entry.trial.number}" + ", on fresh seeds" * entry.is_replicated


def _to_cells(entry: ConfigurationResult | Trial, names: list[str]) -> list[Cell]:
    if isinstance(entry, Trial):
        return [Cell(entry.metrics.get(name)) for name in names]
    metrics = entry.metrics
    return [Cell(metrics[n], compute_margin(entry, n)) if n in metrics else Cell() for n in names]


def _to_rows(results: dict[str, Metrics], names: list[str]) -> Rows:
    return [(label, [Cell(m.get(name)) for name in names]) for label, m in results.items()]
