"""Figures of a study's trials. All show dev metrics, at each trial's best epoch."""

import warnings
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import optuna
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from core.config.parsing import format_value
from core.evaluation import registry
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.analysis.figure import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    RED,
    Figure,
    add_legend,
    create_axes,
    escape_label,
)
from study.analysis.search_plot import plot_progress
from study.search import ranking
from study.storage.repository import to_distribution
from study.storage.trial import Trial

STATUS_COLORS = {"complete": BLUE, "running": GREEN, "pruned": GRAY, "infeasible": ORANGE}
MAX_CURVES = 60
MIN_TRIALS_FOR_IMPORTANCE = 6


def plot_other_settings(trials: list[Trial]) -> Iterator[Figure]:
    """For the searched settings that are not factors. A pruned trial's score is not comparable."""
    space, complete = trials[0].space, [trial for trial in trials if trial.state == "complete"]
    for name in space.search:
        if name not in space.factors and any(name in trial.params for trial in complete):
            yield _plot_by_setting([t for t in complete if name in t.params], name)
    if not space.factors and (winner := ranking.find_winner(trials)) and winner.trial.best_beta:
        yield _plot_beta_effect(winner.trial)


def plot_search(trials: list[Trial]) -> Iterator[Figure]:
    objectives = trials[0].space.objective
    if importances := compute_importances(trials):
        canvas, axes = create_axes("share", "")
        labels = [*map(escape_label, importances)]
        axes.barh(labels[::-1], [*importances.values()][::-1], color=BLUE)
        caption = "PED-ANOVA: how far the top third of the complete trials differs from the rest."
        yield Figure("importance", "Parameter importance", canvas, caption)
    if progress := plot_progress(trials):
        yield progress
    for metric in (objectives[0], "train/loss"):
        if any(metric in trial.metrics for trial in trials):
            yield _plot_learning_curves(trials, metric)
    if constrained := [trial for trial in trials if FALSE_CONTAINMENT in trial.metrics]:
        yield _plot_constraint(constrained)
    for number, pair in enumerate(combinations(objectives, 2), 1):
        yield _plot_pareto_front(trials, f"pareto_front_{number}", *pair)


def compute_importances(trials: list[Trial]) -> dict[str, float]:
    """Most important first, of the settings that vary among the complete trials.

    A design has none: its trials share a few tuned values, which would seem to matter most.
    """
    complete = [t for t in trials if t.state == "complete" and t.phase != "replicate"]
    varied = {
        name
        for name in trials[0].space.search
        if len({trial.configuration.get(name) for trial in complete}) > 1
    }
    if (
        trials[0].space.factor_levels
        or len(complete) < MIN_TRIALS_FOR_IMPORTANCE
        or len(varied) < 2
    ):
        return {}
    study = optuna.create_study(direction="maximize")
    for rank, trial in enumerate(ranking.rank_trials(complete)):
        params = {name: value for name, value in trial.params.items() if name in varied}
        distributions = {name: to_distribution(trial.space.search[name]) for name in params}
        study.add_trial(
            optuna.trial.create_trial(params=params, distributions=distributions, value=-rank)
        )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=1 / 3)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _draw_markers(
    axes: Axes, trials: list[Trial], get_x: Callable[[Trial], Any], metric: str
) -> None:
    for status, color in STATUS_COLORS.items():
        if group := [t for t in trials if t.status == status and metric in t.metrics]:
            x, y = [*map(get_x, group)], [trial.metrics[metric] for trial in group]
            axes.plot(x, y, "o", color=color, alpha=0.8, markersize=4, label=status)


def _plot_by_setting(trials: list[Trial], name: str) -> Figure:
    dimension, metric = trials[0].space.search[name], trials[0].space.objective[0]
    canvas, axes = create_axes(name, metric)
    if values := dimension.values:
        values = list(dict.fromkeys([*values, *(trial.params[name] for trial in trials)]))
        _draw_markers(axes, trials, lambda trial: values.index(trial.params[name]), metric)
        axes.set_xticks(range(len(values)), [escape_label(format_value(v)[-20:]) for v in values])
    else:
        _draw_markers(axes, trials, lambda trial: trial.params[name], metric)
    if dimension.log:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        locator = (
            LogLocator(subs=(1, 3) if high < 1000 * low else (1,))
            if high > 10 * low
            else MaxNLocator(5)
        )
        axes.xaxis.set(major_locator=locator, minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    add_legend(canvas)
    caption = (
        "Each point is a trial at its chosen epoch. Other settings vary with this one, so this is "
        "not a measured effect."
    )
    return Figure(f"trials_by_{name}", f"Complete trials by {name}", canvas, caption)


def _plot_beta_effect(winner: Trial) -> Figure:
    canvas, axes = create_axes("beta", "by the thesis's rule, on dev")
    betas, entries = winner.settings.beta, []
    for metric in registry.list_task_metrics("hypernym"):
        if not metric.title:
            continue
        names = (registry.add_variant(metric.name, registry.get_beta_variant(b)) for b in betas)
        values = [winner.metrics.get(f"dev/{name}", np.nan) for name in names]
        (line,) = axes.plot([*map(format_value, betas)], values, "o-")
        entries.append((line, metric.title))
    add_legend(canvas, entries)
    caption = (
        f"Hypernyms of trial #{winner.number}, the winner, by the thesis's rule: the only one that "
        "reads beta. The tables' hyp. MRR is by the trial's own decision rule, so it can differ."
    )
    return Figure("beta", "The effect of beta", canvas, caption)


def _plot_learning_curves(trials: list[Trial], metric: str) -> Figure:
    canvas, axes = create_axes("epoch", metric)
    winner = ranking.find_winner(trials)
    styles = {
        trial.number: (trial, STATUS_COLORS.get(trial.status, GRAY), 0.5)
        for trial in ranking.rank_trials(trials)[:MAX_CURVES]
    } | {trial.number: (trial, RED, 2) for trial in (winner.runs if winner else ())}
    for trial, color, width in sorted(styles.values(), key=lambda style: style[2]):
        curve = {n: e.metrics[metric] for n, e in enumerate(trial.epochs, 1) if metric in e.metrics}
        axes.plot([*curve], [*curve.values()], ".-"[len(curve) > 1], color=color, linewidth=width)
    if chosen := [trial for trial in (winner.runs if winner else ()) if metric in trial.metrics]:
        x, y = [t.best_epoch or 0 for t in chosen], [t.metrics[metric] for t in chosen]
        axes.plot(x, y, "*", color="black", markersize=10, label="chosen epoch")
    for status, color in {"winner": RED, **STATUS_COLORS}.items():
        if any(style[1] == color for style in styles.values()):
            axes.plot([], [], color=color, label=status)
    add_legend(canvas)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    caption = (
        f"The top {MAX_CURVES} trials at most. A star marks the chosen epoch of each of the "
        "winner's runs: its best feasible one on dev."
    )
    name = f"curves_{metric.replace('/', '_')}"
    return Figure(name, f"Learning curves: {metric}", canvas, caption)


def _plot_constraint(trials: list[Trial]) -> Figure:
    canvas, axes = create_axes(FALSE_CONTAINMENT, HIERARCHY_SCORE)
    _draw_markers(axes, trials, lambda trial: trial.metrics[FALSE_CONTAINMENT], HIERARCHY_SCORE)
    for limit in sorted({trial.settings.max_false_containment for trial in trials}):
        axes.axvline(limit, color=RED, linestyle="--", label=f"limit {limit:g}")
    axes.set_xlim(left=0)
    add_legend(canvas)
    caption = (
        "Each point is a trial at its chosen epoch. Regions that all overlap score high, so no "
        "trial to the right of the limit can win."
    )
    return Figure("constraint", "Score against false containment", canvas, caption)


def _plot_pareto_front(trials: list[Trial], name: str, x_metric: str, y_metric: str) -> Figure:
    canvas, axes = create_axes(x_metric, y_metric)
    _draw_markers(axes, trials, lambda trial: trial.metrics.get(x_metric), y_metric)
    front = ranking.find_pareto_front(trials)
    x, y = ([result.metrics[metric] for result in front] for metric in (x_metric, y_metric))
    axes.plot(x, y, "o", color=RED, fillstyle="none", markersize=10, label="Pareto front")
    add_legend(canvas)
    caption = "No feasible configuration beats a circled one on every objective."
    return Figure(name, "The Pareto front", canvas, caption)
