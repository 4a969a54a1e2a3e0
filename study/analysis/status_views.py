"""The outputs of `study.status`: JSON, a leaderboard, a list of studies and a comparison."""

from dataclasses import asdict
from typing import Any

from core.config.components import FILE_KEYS
from core.config.parsing import format_value
from core.evaluation.metric import Metrics
from core.evaluation.registry import get_summary_titles, to_best_name
from core.utils.console import format_table
from core.utils.errors import InputError
from study.analysis import summary
from study.analysis.effects import analyze_study
from study.analysis.findings import describe_findings
from study.analysis.metric_groups import GROUPS
from study.analysis.progress import get_progress
from study.analysis.replicates import compute_seed_interval
from study.analysis.search_outcome import SearchOutcome
from study.analysis.study_difference import Difference, StudyWinner, compute_differences
from study.search import ranking
from study.search.result import ConfigurationResult
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

Json = dict[str, Any]
INTERVAL_NOTE = (
    "A difference is given only on the same items: from the runs on common dev folds and, for a "
    "task on test, with the same `refit`. A test metric's interval is paired by lemma. If both "
    "winners have several seeds, every interval also includes the variation over seeds; "
    "`study.replicate` adds seeds."
)


def study_to_json(repository: StudyRepository) -> Json:
    trials, is_running = repository.list_trials(), repository.store.is_running(repository.name)
    winner, analysis = ranking.find_winner(trials), analyze_study(repository, trials)
    progress = get_progress(repository, trials)
    return {
        "name": repository.name,
        "running": is_running,
        "progress": asdict(progress) | {"provisional": progress.is_provisional},
        "objective": repository.space.objective,
        "findings": describe_findings(repository, trials, analysis),
        "method": analysis.method,
        "effects": [*map(vars, analysis.effects)],
        "contrasts": [*map(vars, analysis.contrasts)],
        "geometry_effects": [asdict(effect) for effect in analysis.list_geometry_effects()],
        "best": winner and winner_to_json(trials, winner),
        "pareto": [result.trial.number for result in ranking.find_pareto_front(trials)],
        "trials": [_trial_to_json(trial, is_running) for trial in trials],
        "baselines": repository.baselines,
    }


def comparison_to_json(repositories: list[StudyRepository]) -> Json:
    """Each study after the first also has its winner's `differences` from the first's."""
    first, *others = repositories
    return {first.name: study_to_json(first)} | {
        other.name: study_to_json(other)
        | {"differences": [*map(asdict, _compare_winners(first, other))]}
        for other in others
    }


def _add_best_names(metrics: Metrics) -> Metrics:
    return metrics | {to_best_name(name): value for name, value in metrics.items()}


def winner_to_json(trials: list[Trial], result: ConfigurationResult) -> Json:
    outcome = SearchOutcome(trials, result)
    return _trial_to_json(result.trial, is_running=False) | {
        "gain_over_defaults": outcome.gain_over_defaults and asdict(outcome.gain_over_defaults),
        "best_probability": outcome.best_probability,
        "metrics": _add_best_names(result.metrics),
        "intervals": result.intervals,
        "runs": [trial.number for trial in result.runs],
        "seed_intervals": {name: compute_seed_interval(result, name) for name in result.metrics},
    }


def _trial_to_json(trial: Trial, is_running: bool) -> Json:
    beta = {"beta": trial.best_beta} if trial.best_beta else {}
    return {
        "number": trial.number,
        "state": trial.get_display_state(is_running),
        "phase": trial.phase,
        "is_scoring_run": trial.is_scoring_run,
        "feasible": trial.is_feasible,
        "params": trial.settings.to_applicable_json() | beta,
        "searched": {k: value for k, value in trial.params.items() if k in trial.space.search},
        "metrics": _add_best_names(trial.metrics),
        "intervals": trial.outcome.intervals,
        "epoch": trial.best_epoch,
        "epochs": len(trial.epochs),
        "seconds": trial.outcome.seconds,
        "reason": trial.outcome.reason or None,
        "inherited_from": trial.source_study,
    }


def format_leaderboard(repository: StudyRepository, max_rows: int) -> str:
    trials, is_running = repository.list_trials(), repository.store.is_running(repository.name)
    counts = summary.format_status_counts(trials, is_running)
    heading = f"Study {repository.name}{' (running)' if is_running else ''}: {counts}"
    if not trials:
        return heading
    table = summary.format_trial_table(ranking.rank_trials(trials)[:max_rows], is_running)
    return summary.join_paragraphs(
        heading,
        summary.format_findings(repository, trials, analyze_study(repository, trials)),
        f"Dev metrics at each trial's best epoch:\n{table}",
        f"... and {len(trials) - max_rows} more (--top)" if len(trials) > max_rows else "",
        summary.format_failures(trials),
        summary.format_earlier_release_note(trials),
    )


def format_study_list(repositories: list[StudyRepository]) -> str:
    rows = []
    for repository in repositories:
        try:
            counts, winner = _summarize_study(repository)
        except InputError as error:  # It needs a plugin that is not installed.
            rows.append([repository.name, "", str(error)])
            continue
        name = repository.space.objective[0]
        result = f"#{winner.trial.number}: {name} {winner.metrics[name]:.3f}" if winner else "none"
        rows.append([repository.name, counts, result])
    return format_table(["study", "trials", "winner"], rows, text_column_count=3)


def format_study_comparison(repositories: list[StudyRepository]) -> str:
    first, *others = repositories
    counts, winners = zip(*map(_summarize_study, repositories), strict=True)
    rows = [
        ["trials", *counts],
        ["winner", *(f"#{w.trial.number}" if w else "none" for w in winners)],
        ["seeds", *(str(len(w.runs)) if w else "" for w in winners)],
    ]
    values: list[Json] = [
        w.trial.settings.to_json() | w.trial.settings.component_fingerprints if w else {}
        for w in winners
    ]
    for name in dict.fromkeys(k for by_name in values for k in by_name if k not in FILE_KEYS):
        cells = [format_value(by_name[name]) if name in by_name else "" for by_name in values]
        if len(set(cells) - {""}) > 1:
            rows.append([name, *cells])
    differences = {
        other.name: {d.metric: d for d in _compare_winners(first, other)} for other in others
    }
    compared = {name: by_metric for name, by_metric in differences.items() if by_metric}
    names = [*get_summary_titles(), *GROUPS[1].metrics]
    for metric in (f"{split}/{name}" for split in ("dev", "test") for name in names):
        cells = [
            f"{w.metrics[metric]:.3f}" if w and metric in w.metrics else "n/a" for w in winners
        ]
        rows.append(
            [metric, *cells, *(_format_difference(d.get(metric)) for d in compared.values())]
        )
    header = ["", *(repository.name for repository in repositories)]
    header += [f"{name} - {first.name}: paired difference (95% interval)" for name in compared]
    notes = [INTERVAL_NOTE] * bool(compared) + [
        f"{first.name} and {other.name} were scored on different data, so they are not paired."
        for other, winner in zip(others, winners[1:], strict=True)
        if winners[0] and winner and other.name not in compared
    ]
    return "\n".join([format_table(header, rows), *notes])


def _compare_winners(first: StudyRepository, second: StudyRepository) -> list[Difference]:
    a, b = (ranking.find_winner(repository.list_trials()) for repository in (first, second))
    return compute_differences(StudyWinner(first, a), StudyWinner(second, b)) if a and b else []


def _format_difference(difference: Difference | None) -> str:
    if not difference:
        return "n/a"
    low, high = difference.ci_low, difference.ci_high
    return f"{difference.mean:+.3f} ({'unknown' if low is None else f'{low:+.3f} to {high:+.3f}'})"


def _summarize_study(repository: StudyRepository) -> tuple[str, ConfigurationResult | None]:
    """Return its trial counts as text, and its winner."""
    trials, is_running = repository.list_trials(), repository.store.is_running(repository.name)
    counts = [
        get_progress(repository, trials).label,
        summary.format_status_counts(trials, is_running),
    ]
    return "; ".join(filter(None, counts)), ranking.find_winner(trials)
