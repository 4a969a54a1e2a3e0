"""The names, descriptions and order of a study's MLflow runs."""

import html
import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from core.config.parsing import format_exact_value
from core.evaluation.metric import Metrics
from core.evaluation.registry import (
    FALSE_CONTAINMENT,
    format_summary_cells,
    get_summary_titles,
)
from core.utils.console import format_table
from study.analysis.search_outcome import SearchOutcome
from study.analysis.summary import format_earlier_release_note, join_paragraphs
from study.search import ranking
from study.search.result import ConfigurationResult
from study.storage.trial import Trial
from study.tracking.annotation import (
    CONFIGURATION_TAG,
    INFEASIBLE_PREFIX,
    MAX_CONFIGURATION_LENGTH,
    MEAN_RANKING_TAG,
    RANKING_TAG,
    RunAnnotation,
)

ROLES = ("winner", "winner's seed", "baseline", "study", "replicate", "other")
"""In the order of the UI's table."""
MAX_TEXT_LENGTH, MAX_NAME_LENGTH = 3500, 200
METRIC_LEGEND = (
    "Metrics: `best/` is dev at the chosen epoch, as in the report, and `test/` is test at that "
    f"epoch. An infeasible trial has `{INFEASIBLE_PREFIX}` instead of `best/`. `dev/` and `train/` "
    "are curves by epoch, whose listed value is only the last epoch's."
)


def annotate_configurations(trials: Sequence[Trial]) -> dict[str, dict[str, str]]:
    """Return the tags that all runs of a configuration share, by `configuration_key`."""
    runs_by_key: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        runs_by_key[trial.configuration_key].append(trial)
    tags_by_key, names = {}, set()
    for key, runs in runs_by_key.items():
        first = runs[0]
        name = first.space.format_params(first.configuration) or "fixed"
        if name in names or len(name) > MAX_CONFIGURATION_LENGTH:  # Rounded values may collide.
            suffix = f" (#{first.number})"
            width = MAX_CONFIGURATION_LENGTH - len(suffix)
            name = textwrap.shorten(name, width, placeholder=" …", break_on_hyphens=False) + suffix
        names.add(name)
        # MLflow averages the runs that have `best/` metrics.
        costs = [
            -ranking.get_signed_objectives(run.metrics, run.space)[0]
            for run in runs
            if run.state != "running" and run.is_feasible
        ]
        order = f"{_encode_cost(fmean(costs or [math.inf]))}.{first.number:06}"
        tags_by_key[key] = {CONFIGURATION_TAG: name, MEAN_RANKING_TAG: order}
    return tags_by_key


def annotate_trial(
    trial: Trial,
    configuration_tags: dict[str, str],
    outcome: SearchOutcome | None,
    is_study_running: bool,
    is_provisional: bool,
) -> RunAnnotation:
    role = "replicate" if trial.phase == "replicate" and trial.status == "complete" else "other"
    label, rows = format_state(trial, is_study_running), {"this run": trial.metrics}
    winner, rank_text = outcome.winner if outcome else None, ""
    if outcome and not is_study_running and (reason := outcome.explain_rank(trial)):
        rank_text = f"This run outscores the winner, but {reason}. "
    if winner and any(run.number == trial.number for run in winner.runs):
        role = "winner" if trial.number == winner.trial.number else "winner's seed"
        label = role.replace("winner", "leader") if is_provisional else role
        rank_text = _describe_winner(winner)
        if len(winner.runs) > 1:
            rows = {f"{len(winner.runs)} seeds": winner.metrics} | rows
    text = join_paragraphs(
        f"{rank_text}{_describe_trial(trial, is_study_running)} {trial.label}",
        format_earlier_release_note([trial]),
    )
    tier, (cost, *_) = ranking.get_sort_key(trial)
    return RunAnnotation(
        f"#{trial.number} {label}",
        _format_description(text, rows),
        {
            **configuration_tags,
            RANKING_TAG: f"{ROLES.index(role)}.{tier}.{_encode_cost(cost)}",
            "is_winner": format_exact_value(role == "winner"),
        },
    )


def annotate_baseline(name: str, metrics: Metrics) -> RunAnnotation:
    text = (
        "A baseline on the trials' data, with no training and so no epochs. The frequency baseline "
        "uses counts alone; the frozen-encoder baseline is the winner's pipeline without the "
        "geometry."
    )
    tags = {RANKING_TAG: str(ROLES.index("baseline"))}
    return RunAnnotation(
        name[:MAX_NAME_LENGTH], _format_description(text, {"this run": metrics}), tags
    )


def annotate_study(
    name: str, state: str, paragraphs: list[str], tags: dict[str, str], links: dict[str, str]
) -> RunAnnotation:
    """`links` has the URLs of the report and the model by their labels, once they are logged."""
    text = join_paragraphs(*paragraphs, f"The study is {state}. Each trial is a child run.")
    tags = tags | {RANKING_TAG: str(ROLES.index("study"))}
    outputs = " · ".join(f"[{label}]({url})" for label, url in links.items()) or (
        "A launch that finishes adds the report and the winner's model to this run's artifacts."
    )
    description = join_paragraphs(outputs, _format_description(text, {}))
    return RunAnnotation(f"{name} (study)", description, tags)


def format_state(trial: Trial, is_study_running: bool) -> str:
    is_infeasible = trial.state == "pruned" and not trial.is_feasible
    return trial.get_display_status(is_study_running) + ", infeasible" * is_infeasible


def _encode_cost(cost: float) -> str:
    """The arctangent is monotonic and bounded, so that the text sorts as the numbers do."""
    return f"{math.atan(cost) + 2:.9f}"


def _describe_winner(winner: ConfigurationResult) -> str:
    name, count = winner.trial.space.objective[0], len(winner.runs)
    mean = f", the mean of {count} seeds" * (count > 1)
    return f"Its configuration ranks first: {name} {winner.metrics[name]:.3f}{mean}. "


def _describe_trial(trial: Trial, is_study_running: bool) -> str:
    text = f"Phase {trial.phase}; {trial.get_display_state(is_study_running)}"
    if not trial.metrics:
        return f"{text}, with no epoch chosen. {trial.outcome.reason}"
    if FALSE_CONTAINMENT in trial.metrics:
        verdict = "feasible" if trial.is_feasible else "infeasible, so it cannot win"
        text += (
            f"; {verdict} (false containment {trial.metrics[FALSE_CONTAINMENT]:.3f}, limit "
            f"{trial.settings.max_false_containment:g})"
        )
    beta = f", beta {trial.best_beta:g}" if trial.best_beta else ""
    so_far = " so far" * (trial.state == "running")
    return f"{text}. Chosen on dev{so_far}: epoch {trial.best_epoch}{beta}."


def _format_description(text: str, metrics_by_label: dict[str, Metrics]) -> str:
    """`text` is escaped, because MLflow renders a description as Markdown."""
    columns = {
        f"{split}, {label}": format_summary_cells(metrics, split)
        for split in ("dev", "test")
        for label, metrics in metrics_by_label.items()
        if any(name.startswith(split) for name in metrics)
    }
    rows = [*map(list, zip(get_summary_titles().values(), *columns.values(), strict=True))]
    escaped = re.sub(r"([\\`*\[\]#!|~]|\b_|_\b)", r"\\\1", html.escape(text.strip(), quote=False))
    return join_paragraphs(
        escaped[:MAX_TEXT_LENGTH],
        f"```\n{format_table(['', *columns], rows)}\n```" if columns else "",
        METRIC_LEGEND,
    )
