"""Figures of the factors' effects: each level's mean on dev, with its 95% interval."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from core.config.parsing import format_value
from study.analysis.effects import EffectAnalysis
from study.analysis.figure import BLUE, GRAY, GREEN, RED, Figure, create_canvas, escape_label
from study.analysis.level_comparison import Effect
from study.analysis.metric_groups import format_metric_title, list_metric_groups
from study.spaces.space import EVALUATION_SETTINGS, Space

OUTCOME_STYLES = {
    "best": (GREEN, "D"),
    "tied": (BLUE, "o"),
    "worse": (RED, "v"),
    "infeasible": (GRAY, "X"),
    "failed": (GRAY, "P"),
    "unknown": (GRAY, "s"),
}
"""A colour and a marker, which survives printing in grey."""
WIDTH_INCHES, PANEL_HEIGHT_INCHES = 8.0, 1.3
MAX_LABEL_LENGTH, LABEL_PADDING = 16, 3
Positions = dict[str, dict[str, float]]
"""The x coordinate by setting and level."""


def plot_effects(space: Space, analysis: EffectAnalysis) -> Iterator[Figure]:
    for group in list_metric_groups(space.objective):
        effects = [e for e in analysis.effects if e.setting not in EVALUATION_SETTINGS]
        panels = {
            metric: panel
            for metric in (f"dev/{name}" for name in group.metrics)
            if any(e.mean is not None for e in effects if e.metric == metric)
            and (panel := [e for e in effects if e.metric == metric])
        }
        if panels:
            yield _plot_panels(f"effects_{group.name}", group.title, panels)


def _plot_panels(name: str, title: str, panels: dict[str, list[Effect]]) -> Figure:
    canvas = create_canvas(WIDTH_INCHES, 0.8 + PANEL_HEIGHT_INCHES * len(panels))
    positions = _assign_positions([effect for panel in panels.values() for effect in panel])
    all_axes = canvas.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (metric, effects) in zip(all_axes, panels.items(), strict=True):
        _draw_effects(axes, effects, positions)
        axes.set_ylabel(escape_label(format_metric_title(metric, with_variant=False)))
    ticks = {x: level for levels in positions.values() for level, x in levels.items()}
    axes.set_xticks([*ticks], [escape_label(label[-MAX_LABEL_LENGTH:]) for label in ticks.values()])
    axes.set_xlim(min(ticks) - LABEL_PADDING, max(ticks) + 2 * LABEL_PADDING)
    setting_axis = axes.secondary_xaxis("bottom")
    centers = [sum(levels.values()) / len(levels) for levels in positions.values()]
    setting_axis.set_xticks(centers, [*map(escape_label, positions)])
    setting_axis.tick_params(length=0, pad=20)
    outcomes = {effect.outcome for panel in panels.values() for effect in panel}
    handles = [
        Line2D([], [], color=color, marker=marker, linestyle="", label=outcome)
        for outcome, (color, marker) in OUTCOME_STYLES.items()
        if outcome in outcomes
    ]
    canvas.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    caption = (
        "Each level's mean on dev, with its 95% interval. Levels are compared within blocks, so "
        "two can differ although their intervals overlap."
    )
    return Figure(name, title, canvas, caption)


def _assign_positions(effects: list[Effect]) -> Positions:
    """The unit is about one character of a label."""
    positions: Positions = {}
    end = 0.0
    for setting, level in dict.fromkeys((e.setting, format_value(e.level)) for e in effects):
        end += 0 if setting in positions else 2 * LABEL_PADDING
        width = min(len(level), MAX_LABEL_LENGTH) + LABEL_PADDING
        positions.setdefault(setting, {})[level] = end + width / 2
        end += width
    return positions


def _draw_effects(axes: Axes, effects: list[Effect], positions: Positions) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#eee")
    for outcome, (color, marker) in OUTCOME_STYLES.items():
        points = [
            (positions[e.setting][format_value(e.level)], e.mean, e.margin or 0)
            for e in effects
            if e.outcome == outcome and e.mean is not None
        ]
        if points:
            xs, means, margins = zip(*points, strict=True)
            axes.errorbar(xs, means, margins, fmt=marker, color=color, capsize=2)
    for e in effects:
        if e.mean is None and e.outcome in ("infeasible", "failed"):
            text = axes.text(
                positions[e.setting][format_value(e.level)], 0.5, e.outcome, color=GRAY
            )
            text.set(rotation=90, ha="center", va="center", transform=axes.get_xaxis_transform())
