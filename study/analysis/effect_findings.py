"""The effects of the factors as sentences."""

from collections.abc import Iterable
from typing import Any

from core.config.parsing import format_value
from core.evaluation.registry import AVERAGE_PRECISION, SIBLING_AVERAGE_PRECISION
from study.analysis.effects import BETA_METRIC, EffectAnalysis
from study.analysis.interactions import Interaction
from study.analysis.level_comparison import Effect
from study.analysis.metric_groups import GROUPS, format_metric_title
from study.spaces.space import Space

TASK_METRICS = [
    AVERAGE_PRECISION,
    SIBLING_AVERAGE_PRECISION,
    BETA_METRIC,
    *(f"dev/{name}" for g in GROUPS if g.name in ("geometry", "tasks") for name in g.metrics),
]
"""Those on which the objective's best level is checked."""


def describe_effects(space: Space, analysis: EffectAnalysis) -> list[str]:
    """Return a paragraph for each factor, size of geometries and strong interaction."""
    paragraphs = []
    for name in analysis.settings:
        metric = BETA_METRIC if name == "beta" else space.objective[0]
        effects = analysis.get_effects(name, metric)
        sentences = [
            f"{name}: {_describe_outcomes(effects)}.",
            _describe_edge(effects),
            _describe_tasks(analysis, name, effects) if name != "beta" else "",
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


def _format_levels(effects: list[Effect], with_means: bool = False) -> str:
    return join_words(
        format_value(e.level) + (f" ({e.mean:.3f})" if with_means and e.mean is not None else "")
        for e in effects
    )


def _describe_outcomes(effects: list[Effect]) -> str:
    title, best = format_metric_title(effects[0].metric), _select_outcome(effects, "best")
    if effects[0].reason:
        return f"unknown, because {effects[0].reason}"
    clauses = [
        f"{format_value(e.level)} is best on {title} ({format_mean(e.mean or 0, e.margin)})"
        for e in best
    ]
    if (tied := _select_outcome(effects, "tied")) and not best:
        margin = max(effect.detectable_difference or 0 for effect in tied)
        clauses.append(
            f"{_format_levels(tied, with_means=True)} are tied on {title}, where a difference "
            f"under about {margin:.3f} would not show"
        )
    for outcome, predicate in (("tied", "tied with it"), ("worse", "worse")) if best else ():
        if group := _select_outcome(effects, outcome):
            clauses.append(f"{_format_levels(group, True)} {_get_verb(group)} {predicate}")
    if group := _select_outcome(effects, "infeasible"):
        clauses.append(f"{_format_levels(group)} {_get_verb(group)} infeasible")
    if group := _select_outcome(effects, "unknown"):
        clauses.append(f"{_format_levels(group)} {_get_verb(group)} unknown: the runs cannot tell")
    return "; ".join(clauses)


def _get_verb(subjects: list[Any]) -> str:
    return "is" if len(subjects) == 1 else "are"


def _describe_edge(effects: list[Effect]) -> str:
    levels = [effect.level for effect in effects]
    if all(type(level) in (int, float) for level in levels):
        for effect in _select_outcome(effects, "best"):
            if effect.level in (min(levels), max(levels)):
                word = "larger" if effect.level == max(levels) else "smaller"
                level = format_value(effect.level)
                return f"{level} is the edge of its range, so a {word} value may be better."
    return ""


def _describe_tasks(analysis: EffectAnalysis, name: str, on_objective: list[Effect]) -> str:
    """Name the metrics on which the objective's best level is worse, or any if it has no best."""
    best_levels, clauses = [e.level for e in _select_outcome(on_objective, "best")], []
    for metric in TASK_METRICS:
        effects = analysis.get_effects(name, metric)
        worse = _select_outcome(effects, "worse")
        if worse := [e for e in worse if e.level in best_levels or not best_levels]:
            best = _format_levels(_select_outcome(effects, "best"), with_means=True)
            title = format_metric_title(metric)
            clauses.append(f"on {title}, {best} beats {_format_levels(worse, with_means=True)}")
    if not clauses:
        return ""
    prefix = "It is not the best for the tasks:" if best_levels else "It affects other metrics:"
    return f"{prefix} {'; '.join(clauses)}."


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
