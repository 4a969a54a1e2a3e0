"""The observations of `beta`. Every run scores all its levels, so each run is a block."""

import numpy as np

from core.config.data_settings import HELD_OUT_SPLITS
from core.evaluation import registry
from study.analysis.observations import Observations
from study.search.linear_model import BLOCK_TERM, Terms
from study.spaces.space import Space

BETA_METRIC = "dev/hypernym/thesis_rule/mrr"
"""What `beta` is judged by. It changes only the thesis's hypernym rule."""


def build_beta_observations(space: Space, data: Observations) -> Observations | None:
    """Return a row for each complete run and each `beta`, with the factors' levels as terms too."""
    betas, is_used = space.fixed["beta"], [t.settings.is_applicable("beta") for t in data.trials]
    if len(betas) < 2 or (is_used and not any(is_used)):
        return None
    data = data.select_rows(
        [u and t.state == "complete" for u, t in zip(is_used, data.trials, strict=True)]
    )
    names = [metric.name for metric in registry.list_task_metrics("hypernym")]

    def list_names(variant: str) -> list[str]:
        return [
            f"{split}/{registry.add_variant(n, variant)}"
            for split in HELD_OUT_SPLITS
            for n in names
        ]

    names_by_beta = [list_names(registry.get_beta_variant(beta)) for beta in betas]
    values = [[t.metrics.get(k, np.nan) for k in row] for t in data.trials for row in names_by_beta]
    rows = np.repeat(np.arange(len(data.trials)), len(betas)).tolist()
    terms: Terms = {name: [data.terms[name][row] for row in rows] for name in space.factor_levels}
    has_several_units = len(set(data.units)) > 1
    return Observations(
        [data.trials[row] for row in rows],
        terms | {"beta": betas * len(data.trials), BLOCK_TERM: rows},
        [data.units[row] if has_several_units else row for row in rows],
        list_names(registry.THESIS_VARIANT),
        np.reshape(values, (-1, len(names_by_beta[0]))),
    )
