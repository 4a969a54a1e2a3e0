"""A study's findings as paragraphs: the factors' effects, then the winner."""

from collections import defaultdict

from core.config.parsing import format_value
from core.evaluation.registry import get_summary_titles, to_gain_name
from study.analysis import replicates
from study.analysis.effect_findings import describe_effects, format_mean, join_words
from study.analysis.effects import EffectAnalysis
from study.analysis.metric_groups import MAIN_TASK_METRICS
from study.analysis.progress import get_progress
from study.analysis.scope import describe_dev_sets, describe_small_item_counts
from study.analysis.search_outcome import SearchOutcome
from study.search import ranking
from study.search.result import ConfigurationResult
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

UNTESTED = "not tested, with too few lemmas,"
EDGE_FRACTION = 0.05
"""A value within this share of a range from one of its ends is at the edge."""


def describe_findings(
    repository: StudyRepository, trials: list[Trial], analysis: EffectAnalysis
) -> list[str]:
    progress = get_progress(repository, trials)
    paragraphs = [progress.note, *describe_effects(repository.space, analysis)]
    scope = [describe_dev_sets(trials), describe_small_item_counts(repository, trials)]
    if not (results := ranking.rank_results(trials)):
        return [*filter(None, [*paragraphs, _describe_missing_winner(trials), *scope])]
    winner = results[0]
    outcome = SearchOutcome(trials, winner)
    remarks = [_describe_score(winner), outcome.describe_top_run()]
    remarks += [_describe_search(winner, trials), *_describe_edges(winner)]
    paragraphs += [
        format_winner(winner, progress.is_provisional),
        " ".join(filter(None, remarks)),
        _describe_replication(repository, results, trials) or outcome.describe_gain(),
        _describe_gains(winner),
        *scope,
    ]
    if not repository.space.factors and repository.space.grid != [{}]:
        paragraphs.append("No effect was measured. For that, list settings under `factors`.")
    return [paragraph for paragraph in paragraphs if paragraph]


def format_winner(winner: ConfigurationResult, is_provisional: bool) -> str:
    trial = winner.trial
    beta = f", beta {trial.best_beta:g}" if trial.best_beta else ""
    heading = "Winner so far" if is_provisional else "Winner"
    return (
        f"{heading}: trial #{trial.number}, epoch {trial.best_epoch}{beta}  {winner.label}".strip()
    )


def format_interval(winner: ConfigurationResult, name: str, template: str = "{:.2f}-{:.2f}") -> str:
    """A metric with too few lemmas has no interval."""
    low, high = winner.intervals.get(name, (0, 0))
    return template.format(low, high) if low < high else "n/a"


def _describe_missing_winner(trials: list[Trial]) -> str:
    if not (nearest := ranking.find_least_infeasible(trials)):
        return "No winner: no trial has finished with a result."
    limit = nearest.settings.max_false_containment
    return (
        f"No winner: no complete trial is feasible, with false containment at most {limit:g}. "
        f"The smallest violation is #{nearest.number}'s {limit + nearest.constraint_violation:.3f} "
        f"({nearest.label}). More epochs, more dimensions or a higher negative_weight reduce it."
    )


def _describe_score(winner: ConfigurationResult) -> str:
    objective, count = winner.trial.space.objective[0], len(winner.runs)
    score = format_mean(winner.metrics[objective], replicates.compute_margin(winner, objective))
    seeds = f"{count} {'fresh ' * winner.is_replicated}seed{'s' * (count > 1)}"
    seeds += f" on {len(winner.dev_folds)} dev folds" * (len(winner.dev_folds) > 1)
    text = f"Its {objective} is {score}, {'the mean of' if count > 1 else 'on'} {seeds}."
    if not winner.is_always_feasible:
        text += f" It was feasible on only {count} of its {len(winner.finished)} seeds."
    return text


def _describe_replication(
    repository: StudyRepository, results: list[ConfigurationResult], trials: list[Trial]
) -> str:
    if not results[0].is_replicated and any(
        t.is_scoring_run and t.state != "running" for t in trials
    ):
        return "No replicated configuration was feasible on every seed, so that score is inflated."
    if not results[0].is_replicated and results[0].trial.depends_on_block:
        if repository.space.replicate:
            return "Selection inflates that score, until the replicates have measured it."
        command = repository.store.format_command("study.replicate", repository.name)
        return f"Selection inflates that score. To measure it on fresh seeds: {command}"
    if repository.space.is_modeled:
        return ""
    replicated = [result for result in results if result.is_replicated]
    return replicates.describe_difference(*replicated[:2]) if len(replicated) > 1 else ""


def _describe_search(winner: ConfigurationResult, trials: list[Trial]) -> str:
    proposals = [trial for trial in trials if trial.phase == "search"]
    if not proposals or not winner.trial.space.factor_levels:
        return ""
    is_proposal = any(t.configuration_key == winner.trial.configuration_key for t in proposals)
    return (
        f"Of the search's {len(proposals)} runs, {sum(t.state == 'complete' for t in proposals)} "
        f"finished, and it {'proposed' if is_proposal else 'did not propose'} the winner."
    )


def _describe_edges(winner: ConfigurationResult) -> list[str]:
    sentences = []
    for name, value in winner.trial.configuration.items():
        dimension = winner.trial.space.search[name]
        if not dimension.values and abs(dimension.get_fraction(value) - 0.5) >= 0.5 - EDGE_FRACTION:
            sentences.append(
                f"Its {name}, {format_value(value)}, is at the edge of the range {dimension}."
            )
    return sentences


def _describe_gains(winner: ConfigurationResult) -> str:
    titles = get_summary_titles()
    keys = {titles[name]: to_gain_name(f"test/{name}") for name in MAIN_TASK_METRICS}
    if not (keys := {title: key for title, key in keys.items() if key in winner.metrics}):
        return ""
    gains = (
        f"{title} {winner.metrics[key]:+.3f} ({format_interval(winner, key, '{:+.3f} to {:+.3f}')})"
        for title, key in keys.items()
    )
    titles_by_verdict = defaultdict(list)
    for title, key in keys.items():
        low, high = winner.intervals.get(key, (0, 0))
        verdict = "significant" if low * high > 0 else "not significant"
        titles_by_verdict[verdict if low < high else UNTESTED].append(title)
    verdicts = (
        f"{verdict} for {join_words(names)}" for verdict, names in titles_by_verdict.items()
    )
    return (
        "Its gain on test over the frozen-encoder baseline, the same pipeline without the "
        f"geometry, with paired 95% intervals: {', '.join(gains)}. The difference is "
        f"{'; '.join(verdicts)}."
    )
