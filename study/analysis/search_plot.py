"""The figure of a search's progress: the estimated best against the number of runs."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from core.evaluation.registry import get_sign
from study.analysis.figure import BLUE, GRAY, GREEN, ORANGE, RED, Figure, add_legend, create_axes
from study.analysis.search_outcome import SearchOutcome
from study.search import ranking
from study.search.estimates import Estimates
from study.storage.trial import Trial

PHASE_STYLES = {
    "inherited": (GRAY, "x"), "start": (GRAY, "D"), "tuning": (ORANGE, "^"),
    "factorial": (GREEN, "s"), "search": (BLUE, "o"), "replicate": (RED, "P"),
}  # fmt: skip


def plot_progress(trials: list[Trial]) -> Figure | None:
    if not (winner := ranking.find_winner(trials)):
        return None
    outcome, runs = SearchOutcome(trials, winner), [t for t in trials if t.status == "complete"]
    objective, sign = outcome.objective, get_sign(outcome.objective)
    estimates = Estimates(trials)
    scores = sign * np.array([trial.metrics[objective] for trial in runs])
    scores -= estimates.estimate_block_offsets(runs)[:, 0]
    values = estimates.estimate_objectives([trial.configuration for trial in runs])[:, 0]
    counts = np.array([trial.number + 1 for trial in runs])

    canvas, axes = create_axes("runs", objective)
    for phase, (color, marker) in PHASE_STYLES.items():
        if any(mask := [trial.phase == phase for trial in runs]):
            style = {"color": color, "alpha": 0.6, "markersize": 4, "label": phase}
            axes.plot(counts[mask], sign * scores[mask], marker, **style)  # type: ignore[arg-type]
    best_values = sign * np.maximum.accumulate(values)
    axes.step(counts, best_values, where="post", color="black", label="estimated best")
    default_numbers = {trial.number for trial in outcome.default_runs}
    if any(mask := [trial.number in default_numbers for trial in runs]):
        axes.axhline(sign * scores[mask].mean(), color="black", linestyle=":", label="defaults")
        defaults = "The dotted line is the mean of the defaults' runs."
    elif outcome.space.default_configuration is None:
        defaults = "The space does not contain the defaults."
    else:
        defaults = "The defaults have no feasible run."
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    add_legend(canvas)
    caption = (
        "Each point is a feasible run, less the effect of its seed and fold. The solid line is the "
        "best estimate among the configurations tried by then. A run can be above it by "
        f"chance: estimates use all runs, of similar configurations too. {defaults}"
    )
    if not estimates.has_model:
        caption = (
            "Each point is a feasible run. The solid line is the best mean among the "
            f"configurations tried by then, which selection inflates. {defaults}"
        )
    return Figure("history", "The estimated best, by number of runs", canvas, caption)
