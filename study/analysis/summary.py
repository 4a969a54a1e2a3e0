"""A study's results as text, for the terminal and for MLflow."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from core.config.parsing import format_value
from core.evaluation.registry import (
    FALSE_CONTAINMENT,
    format_summary_cells,
    get_summary_titles,
    to_gain_name,
)
from core.utils.console import format_table
from study.analysis.effects import EffectAnalysis
from study.analysis.findings import describe_findings, format_interval
from study.analysis.paper_tables import build_overview_table
from study.search import ranking
from study.search.result import ConfigurationResult
from study.spaces.space import EVALUATION_SETTINGS
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

LINE_WIDTH = 100
OFFICIAL_F1 = "test/wsd/official_f1"


def format_trial_result(trial: Trial) -> str:
    if trial.state == "failed":
        result = trial.outcome.reason
    else:
        objective = trial.space.objective[0]
        result = f"{objective.removeprefix('dev/')} {trial.metrics[objective]:.3f}"
        if FALSE_CONTAINMENT in trial.metrics:
            result += f", false containment {trial.metrics[FALSE_CONTAINMENT]:.3f}"
    heading = f"#{trial.number} ({trial.phase}) {trial.status} at epoch {len(trial.epochs)}"
    return f"{heading}: {result}  {trial.label}"


def format_status_counts(trials: list[Trial], is_running: bool = False) -> str:
    counts = Counter(trial.get_display_status(is_running) for trial in ranking.rank_trials(trials))
    return ", ".join(f"{count} {status}" for status, count in counts.items()) or "no trials yet"


def format_trial_table(
    entries: Sequence[Trial | ConfigurationResult], is_running: bool = False
) -> str:
    """It shows the dev metrics at each trial's best epoch, or their means over a result's seeds."""
    trials = [entry if isinstance(entry, Trial) else entry.trial for entry in entries]
    space, titles = trials[0].space, get_summary_titles()
    names = [*dict.fromkeys([*space.search, "seed", *["dev_fold"] * bool(space.dev_folds)])]
    objectives = [name for name in space.objective if name.removeprefix("dev/") not in titles]
    rows = []
    for trial, entry in zip(trials, entries, strict=True):
        values, metrics = trial.params | {"seed": trial.settings.seed}, entry.metrics
        values["dev_fold"] = trial.dev_fold
        if isinstance(entry, ConfigurationResult) and len(entry.runs) > 1:
            values |= {"seed": f"mean of {len(entry.runs)}", "dev_fold": sorted(entry.dev_folds)}
        rows.append(
            [f"#{trial.number}", trial.get_display_status(is_running), trial.phase]
            + [format_value(values[name]) if name in values else "" for name in names]
            + [str(trial.best_epoch or "")]
            + [f"{metrics[name]:.3f}" if name in metrics else "" for name in objectives]
            + (format_summary_cells(metrics, "dev") if metrics else [])
        )
    header = ["trial", "state", "phase", *names, "epoch", *objectives, *titles.values()]
    return format_table(header, rows, text_column_count=3)


def format_failures(trials: list[Trial]) -> str:
    return "\n".join(
        f"#{t.number} failed: {t.outcome.reason}" for t in trials if t.state == "failed"
    )


def format_earlier_release_note(trials: list[Trial]) -> str:
    if not (count := sum(trial.predates_cross_fitting for trial in trials if trial.metrics)):
        return ""
    return (
        f"An earlier release scored {count} of the trials. Their dev task metrics are not "
        "cross-fitted, and so are optimistic, and their Wu-Palmer is the thesis's formula. "
        "Neither is comparable with a later trial's or a baseline's. Until the study is launched "
        "again, its frozen-encoder baseline has fewer features than its trials."
    )


def join_paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def format_findings(
    repository: StudyRepository, trials: list[Trial], analysis: EffectAnalysis
) -> str:
    """Return the findings as a list, and the table of effects."""
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH, "- ", "  ", break_long_words=False, break_on_hyphens=False
    )
    paragraphs = describe_findings(repository, trials, analysis)
    # A wrapped command could not be copied.
    text = "\n".join(f"- {p}" if " -m study." in p else wrapper.fill(p) for p in paragraphs)
    table = build_overview_table(repository.space, analysis)
    return join_paragraphs(text, table.to_text() if table else "")


def format_study_summary(
    repository: StudyRepository, trials: list[Trial], analysis: EffectAnalysis
) -> str:
    space, results = repository.space, ranking.rank_results(trials)
    winner = next(iter(results), None)
    paragraphs = [
        f"Study {repository.name}: {format_status_counts(trials)}",
        format_findings(repository, trials, analysis),
        _format_baseline_table(repository, winner),
        _format_official_f1(repository, winner),
    ]
    if winner and len(space.objective) > 1:
        table = format_trial_table(ranking.find_pareto_front(trials))
        paragraphs.append(f"The Pareto front, on dev:\n{table}")
    for name in filter(space.search.__contains__, (*EVALUATION_SETTINGS, "model")):
        if best := ranking.find_best_by_value(trials, results, name):
            table = format_trial_table([*best.values()])
            paragraphs.append(f"The best for each {name}, on dev:\n{table}")
    return join_paragraphs(
        *paragraphs, format_failures(trials), format_earlier_release_note(trials)
    )


def _format_baseline_table(repository: StudyRepository, winner: ConfigurationResult | None) -> str:
    titles, rows = get_summary_titles(), []
    names = [f"test/{name}" for name in titles]
    for split in ("dev", "test"):
        if winner:
            rows.append([f"{split}: winner", *format_summary_cells(winner.metrics, split)])
        if winner and split == "test":
            rows.append(["  95% interval", *(format_interval(winner, name) for name in names)])
        baselines = repository.get_baselines(winner.trial) if winner else repository.baselines
        for name, metrics in baselines.items():
            rows.append([f"{split}: {name}", *format_summary_cells(metrics, split)])
    if winner and not winner.metrics.keys().isdisjoint(gains := [*map(to_gain_name, names)]):
        values = (f"{winner.metrics[k]:+.3f}" if k in winner.metrics else "n/a" for k in gains)
        intervals = (format_interval(winner, name, "{:+.2f} to {:+.2f}") for name in gains)
        rows += [["test: gain over frozen encoder", *values], ["  95% paired interval", *intervals]]
    return format_table(["", *titles.values()], rows) if rows else ""


def _format_official_f1(repository: StudyRepository, winner: ConfigurationResult | None) -> str:
    if not winner or winner.trial.settings.is_tested_on_semcor or OFFICIAL_F1 not in winner.metrics:
        return ""
    rows = {"winner": winner.metrics} | repository.get_baselines(winner.trial)
    return "Official F1 on test: " + ", ".join(
        f"{name} {metrics[OFFICIAL_F1]:.3f}"
        for name, metrics in rows.items()
        if OFFICIAL_F1 in metrics
    )
