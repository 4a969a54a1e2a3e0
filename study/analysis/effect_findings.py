"""The effects of the factors as sentences."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from core.config.parsing import format_value
from core.evaluation.registry import AVERAGE_PRECISION, SIBLING_AVERAGE_PRECISION
from study.analysis.beta_effects import BETA_METRIC
from study.analysis.effects import EffectAnalysis
from study.analysis.interactions import Interaction
from study.analysis.level_comparison import MIN_RUN_COUNT, Effect
from study.analysis.metric_groups import GROUPS, format_metric_title
from study.spaces.space import Space

TASK_METRICS = [
    AVERAGE_PRECISION,
    SIBLING_AVERAGE_PRECISION,
    BETA_METRIC,
    *(f"dev/{name}" for g in GROUPS if g.name in ("geometry", "tasks") for name in g.metrics),
]
"""Those on which the objective's leading levels are checked."""


def describe_effects(space: Space, analysis: EffectAnalysis) -> list[str]:
    """Return a paragraph for each factor, size of geometries and strong interaction."""
    paragraphs = []
    for name in analysis.settings:
        metric = BETA_METRIC if name == "beta" else space.objective[0]
        effects = analysis.get_effects(name, metric)
        sentences = [
            f"{name}: {_describe_outcomes(effects)}.",
            _describe_unusable_runs(effects) if name != "beta" else "",
            _describe_edge(effects),
            _describe_tasks(space, analysis, name, effects) if name != "beta" else "",
        ]
        paragraphs.append(" ".join(filter(None, sentences)))
    by_size = EffectAnalysis(analysis.list_geometry_effects())
    paragraphs += [
        f"model, at {size}: {_describe_outcomes(by_size.get_effects(size, space.objective[0]))}."
        for size in by_size.settings
    ]
    return paragraphs + [_describe_interaction(space, i) for i in analysis.interactions]


def format_mean(mean: float, margin: float | None) -> str:
    return f"{mean:.3f}" + ("" if margin is None else f" ± {margin:.3f}")


def join_words(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _select_outcome(effects: list[Effect], outcome: str) -> list[Effect]:
    return [effect for effect in effects if effect.outcome == outcome]


def _format_levels(group: list[Effect], effects: list[Effect], with_means: bool = False) -> str:
    """Three or more neighbouring numbers among the levels of `effects` are a range."""
    levels, means = [e.level for e in group], [e.mean for e in group if e.mean is not None]
    if len(group) > 2 and _are_numbers(effects):
        low, high = min(levels), max(levels)
        if sum(low <= effect.level <= high for effect in effects) == len(group):
            text = f" ({min(means):.3f} to {max(means):.3f})" if with_means and means else ""
            return f"{format_value(low)} to {format_value(high)}{text}"
    return join_words(
        format_value(e.level) + (f" ({e.mean:.3f})" if with_means and e.mean is not None else "")
        for e in group
    )


def _are_numbers(effects: list[Effect]) -> bool:
    return all(type(effect.level) in (int, float) for effect in effects)


def _list_leaders(effects: list[Effect]) -> list[Effect]:
    """A level that is `best` stands alone only if no other is tied with it."""
    return [effect for effect in effects if effect.outcome in ("best", "tied")]


def _describe_outcomes(effects: list[Effect]) -> str:
    title, leaders = format_metric_title(effects[0].metric), _list_leaders(effects)
    worse, unknown = (_select_outcome(effects, outcome) for outcome in ("worse", "unknown"))
    clauses, names = [], _format_levels(leaders, effects, with_means=True) if leaders else ""
    if len(leaders) > 1:
        clauses.append(f"{names} are tied on {title}")
    elif leaders:
        is_only = all(e.outcome in ("best", "infeasible", "failed") for e in effects)
        claim = "is the only usable level" if is_only else "leads" if unknown else "is best"
        clauses.append(f"{names} {claim} on {title}")
    if worse:
        clauses.append(f"{_format_subject(worse, effects, with_means=True)} worse")
    elif len(leaders) > 1:
        margin = max(effect.detectable_difference or 0 for effect in leaders)
        clauses[0] += f", where a difference under about {margin:.3f} would not show"
    if group := _select_outcome(effects, "infeasible"):
        clauses.append(f"{_format_subject(group, effects)} infeasible")
    clauses += [
        f"{format_value(e.level)} failed, with the error `{e.reason}`"
        for e in _select_outcome(effects, "failed")
    ]
    if unknown:
        has_few_runs = sum(e.run_count >= MIN_RUN_COUNT for e in effects) < 2 or all(
            e.run_count < MIN_RUN_COUNT for e in unknown
        )
        reason = unknown[0].reason or (
            "there are too few runs" if has_few_runs else "the runs cannot tell"
        )
        clauses.append(f"{_format_subject(unknown, effects)} unknown, because {reason}")
    return "; ".join(clauses)


def _format_subject(group: list[Effect], effects: list[Effect], with_means: bool = False) -> str:
    return f"{_format_levels(group, effects, with_means)} {'is' if len(group) == 1 else 'are'}"


def _describe_unusable_runs(effects: list[Effect]) -> str:
    counts = [
        f"{e.missing_count} of {e.run_count + e.missing_count} for {format_value(e.level)}"
        for e in effects
        if e.missing_count and e.mean is not None and e.outcome not in ("infeasible", "failed")
    ]
    return f"Infeasible or failed runs count as the worst: {join_words(counts)}." if counts else ""


def _describe_edge(effects: list[Effect]) -> str:
    levels, leaders = [effect.level for effect in effects], _list_leaders(effects)
    if not (_are_numbers(effects) and len(leaders) == 1 and _select_outcome(effects, "worse")):
        return ""
    if (level := leaders[0].level) not in (min(levels), max(levels)):
        return ""
    word = "larger" if level == max(levels) else "smaller"
    return f"{format_value(level)} is the edge of its range, so a {word} value may be better."


def _describe_tasks(
    space: Space, analysis: EffectAnalysis, name: str, on_objective: list[Effect]
) -> str:
    """Name the other metrics on which a level that is not worse on the objective is worse."""
    levels = [effect.level for effect in on_objective if effect.outcome != "worse"]
    titles_by_levels = defaultdict(list)
    for metric in [*dict.fromkeys([*space.objective, *TASK_METRICS])][1:]:
        effects = analysis.get_effects(name, metric)
        if worse := [e for e in _select_outcome(effects, "worse") if e.level in levels]:
            (best,) = _select_outcome(effects, "best")
            key = f"{_format_subject(worse, effects)} worse than {format_value(best.level)}"
            titles_by_levels[key].append(format_metric_title(metric))
    clauses = [f"{key} on {join_words(titles)}" for key, titles in titles_by_levels.items()]
    return f"On other metrics, {'; '.join(clauses)}." if clauses else ""


def _describe_interaction(space: Space, interaction: Interaction) -> str:
    setting, other = interaction.setting, interaction.other
    best_levels, levels_by_best = dict(interaction.best_levels), dict[Any, list[str]]()
    for level in filter(best_levels.__contains__, space.factor_levels[other]):
        levels_by_best.setdefault(best_levels[level], []).append(format_value(level))
    prefix = f"{setting} and {other} interact strongly on {format_metric_title(interaction.metric)}"
    if len(levels_by_best) == 1:
        return f"{prefix}, though the same {setting} leads with every {other}."
    clauses = (f"{format_value(best)} at {join_words(v)}" for best, v in levels_by_best.items())
    return f"{prefix}. By {other}, the leading {setting} is {'; '.join(clauses)}."
