"""Selecting the values that the other searched settings have in the factorial.

A tuning block runs one cell with every candidate. The best two candidates overall are kept: so few
runs cannot identify the best one, and with two, their difference is part of the comparison's error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.utils.arrays import Array
from study.search.design import Selection
from study.search.linear_model import (
    BLOCK_TERM,
    INAPPLICABLE,
    SIGNIFICANCE_LEVEL,
    LinearModel,
    Terms,
    correct_p_values,
)
from study.search.ranking import get_signed_objectives
from study.spaces.space import Params, Space
from study.storage.trial import Trial

CANDIDATE_TERM = "tuning candidate"
KEPT_CANDIDATE_COUNT = 2


def get_factor_terms(space: Space, trials: Sequence[Trial]) -> Terms:
    return {
        name: [t.params.get(name, INAPPLICABLE) for t in trials] for name in space.factor_levels
    }


def select_candidates(space: Space, runs: list[tuple[Params, Trial]]) -> list[Selection]:
    """Return `Design.selected`, from each finished tuning run's candidate and trial."""
    candidates = list({str(candidate): candidate for candidate, _ in runs}.values())
    # A level that no candidate makes feasible is excluded from the effects, and so from this.
    for name in space.factor_levels:
        feasible = [trial.params.get(name) for _, trial in runs if trial.status == "complete"]
        runs = [run for run in runs if not feasible or run[1].params.get(name) in feasible]
    trials, ids = [t for _, t in runs], np.array([candidates.index(c) for c, _ in runs])
    terms = get_factor_terms(space, trials)
    terms |= {BLOCK_TERM: [t.settings.seed for t in trials], CANDIDATE_TERM: ids.tolist()}
    is_feasible = np.array([trial.status == "complete" for trial in trials])
    model = LinearModel(terms, _compute_penalized_objectives(space, trials)[:, None])
    values = (model.compute_term_effects(CANDIDATE_TERM, ids.tolist()) + model.residuals)[:, 0]

    def select_best_candidates(rows: Array) -> list[Params]:
        """A candidate with under half of the highest share of feasible runs is excluded."""
        counts = np.bincount(ids[rows], minlength=len(candidates)).clip(min=1)
        shares, means = (
            np.bincount(ids[rows], x[rows], len(candidates)) / counts for x in (is_feasible, values)
        )
        ranked = [i for i in np.argsort(-means) if shares[i] >= shares.max() / 2]
        return [candidates[i] for i in ranked[: min(KEPT_CANDIDATE_COUNT, len(candidates) - 1)]]

    selected, is_shared = [], np.ones(len(ids), bool)
    for name, level in _list_separately_tuned_levels(space, model):
        rows = np.array([label == level for label in terms[name]])
        selected.append(({name: level}, select_best_candidates(rows)))
        is_shared &= ~rows
    return [*selected, ({}, select_best_candidates(is_shared | ~is_shared.any()))]


def _compute_penalized_objectives(space: Space, trials: list[Trial]) -> Array:
    """Subtract the constraint's violation. A failed run gets the worst value."""
    values = np.array(
        [
            get_signed_objectives(t.metrics, space)[0] - max(t.constraint_violation, 0)
            for t in trials
        ]
    )
    return values.clip(min=min(values[np.isfinite(values)], default=0))


def _list_separately_tuned_levels(space: Space, model: LinearModel) -> list[tuple[str, Any]]:
    """Return each geometry, or else the levels for which the candidates significantly differ.

    Separate choices without that evidence would turn tuning's noise into differences of levels.
    """
    terms = model.terms
    levels = [(k, x) for k, values in space.factor_levels.items() for x in values if x in terms[k]]
    if "model" in terms:
        return [(name, level) for name, level in levels if name == "model"]
    p_values = [
        model.test_added_term(
            [
                c if x == level else INAPPLICABLE
                for c, x in zip(terms[CANDIDATE_TERM], terms[name], strict=True)
            ]
        )
        for name, level in levels
    ]
    corrected = correct_p_values(p_values, "holm")
    ranked = [levels[i] for i in np.argsort(p_values) if corrected[i] < SIGNIFICANCE_LEVEL]
    return [(name, level) for name, level in ranked if name == ranked[0][0]]
