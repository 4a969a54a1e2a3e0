"""Selecting the values that the other searched settings have in the factorial.

Every level has run equally often with every candidate, and keeps its own best two. So few runs
cannot identify the best one, and a level that had only a poor one would be reported as worse.
With two, their difference is part of the error that the comparison allows for.
"""

from collections.abc import Sequence

import numpy as np

from core.utils.arrays import Array
from study.search.design import Selection
from study.search.linear_model import INAPPLICABLE, LinearModel, Terms
from study.search.ranking import get_signed_objectives
from study.spaces.space import Params, Space
from study.storage.trial import Trial

SIGNIFICANCE_LEVEL = 0.01
"""Of the test of whether a factor affects any dev metric."""
CANDIDATE_TERM = "tuning candidate"
KEPT_CANDIDATE_COUNT = 2


def get_factor_terms(space: Space, trials: Sequence[Trial]) -> Terms:
    return {
        name: [t.params.get(name, INAPPLICABLE) for t in trials] for name in space.factor_levels
    }


def select_candidates(space: Space, runs: list[tuple[Params, Trial]]) -> list[Selection]:
    """Return `Design.selected`, from each finished tuning run's candidate and trial.

    Only the levels of one factor have their own candidates: of `model`, or else of that with the
    clearest effect. Separate choices would create differences for a factor that has no effect.
    """
    candidates = list({str(candidate): candidate for candidate, _ in runs}.values())
    trials, ids = [t for _, t in runs], np.array([candidates.index(c) for c, _ in runs])
    terms = get_factor_terms(space, trials) | {CANDIDATE_TERM: ids.tolist()}
    factors = _rank_effective_factors(terms, trials)
    factors = list(dict.fromkeys([*({"model"} & terms.keys()), *factors]))
    terms = {name: terms[name] for name in (*factors, CANDIDATE_TERM)}
    is_feasible = np.array([trial.status == "complete" for trial in trials])
    model = LinearModel(terms, _compute_penalized_objectives(space, trials)[:, None])
    means = model.estimate_levels(CANDIDATE_TERM).means[:, 0]

    def select_best_candidates(rows: Array) -> list[Params]:
        """A candidate with under half of the highest share of feasible runs is excluded."""
        counts = np.bincount(ids[rows], minlength=len(candidates)).clip(min=1)
        shares, residuals = (
            np.bincount(ids[rows], x[rows], len(candidates)) / counts
            for x in (is_feasible, model.residuals[:, 0])
        )
        ranked = [i for i in np.argsort(-means - residuals) if shares[i] >= shares.max() / 2]
        return [candidates[i] for i in ranked[: min(KEPT_CANDIDATE_COUNT, len(candidates) - 1)]]

    selected = [
        ({name: level}, select_best_candidates(np.array([label == level for label in terms[name]])))
        for name in factors[:1]
        for level in space.factor_levels[name]
        if level in terms[name]
    ]
    return [*selected, ({}, select_best_candidates(np.ones(len(ids), bool)))]


def _compute_penalized_objectives(space: Space, trials: list[Trial]) -> Array:
    """Subtract the constraint's violation. A failed run gets the worst value."""
    values = np.array(
        [
            get_signed_objectives(t.metrics, space)[0] - max(t.constraint_violation, 0)
            for t in trials
        ]
    )
    return values.clip(min=min(values[np.isfinite(values)], default=0))


def _rank_effective_factors(terms: Terms, trials: list[Trial]) -> list[str]:
    rows = [index for index, trial in enumerate(trials) if trial.state == "complete"]
    if not rows:
        return []
    metrics = [trials[row].metrics for row in rows]
    names = [k for k in metrics[0] if k.startswith("dev/") and all(k in m for m in metrics)]
    model = LinearModel(
        {name: [labels[row] for row in rows] for name, labels in terms.items()},
        np.array([[run_metrics[name] for name in names] for run_metrics in metrics]),
    )
    p_values = {name: model.test_term(name)[0].min() for name in terms if name != CANDIDATE_TERM}
    ranked = sorted(p_values, key=p_values.__getitem__)
    return [name for name in ranked if p_values[name] * len(names) < SIGNIFICANCE_LEVEL]
