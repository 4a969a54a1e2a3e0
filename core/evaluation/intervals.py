"""Values and bootstrap confidence intervals of metrics that are ratios of sums over examples."""

from functools import lru_cache

import numpy as np

from core.evaluation.metric import Metrics, Ratio
from core.utils.arrays import Array

Ratios = dict[str, Ratio]
RESAMPLE_COUNT = 1000
MIN_LEMMA_COUNT = 5


def compute_values(ratios: Ratios) -> Metrics:
    """A metric with no items is omitted."""
    return {name: float(a.sum() / b.sum()) for name, (a, b) in ratios.items() if b.any()}


def sum_by_lemma(ratio: Ratio, lemma_ids: Array) -> Array:
    """Return [(numerator, denominator), lemma], which is itself a Ratio over lemmas."""
    return np.array([np.bincount(lemma_ids, terms) for terms in ratio])


def compute_confidence_intervals(
    ratios: Ratios, lemmas: list[str], baseline: Ratios | None = None
) -> dict[str, list[float]]:
    """Return 95% intervals of the values or, paired, of their differences from `baseline`'s.

    Lemmas are resampled, because their examples are correlated. A metric whose items have fewer
    than MIN_LEMMA_COUNT lemmas is omitted.
    """
    lemma_ids, intervals = np.unique(lemmas, return_inverse=True)[1], {}
    for name in compute_values(ratios):
        compared = [ratios[name], baseline[name]] if baseline else [ratios[name]]
        sums = np.array([sum_by_lemma(ratio, lemma_ids) for ratio in compared])
        sums = sums[..., sums[:, 1].any(0)]
        if sums.shape[-1] >= MIN_LEMMA_COUNT:
            values = _resample_values(sums)
            differences = values[:, 0] - values[:, 1] if baseline else values[:, 0]
            intervals[name] = np.quantile(differences, [0.025, 0.975]).tolist()
    return intervals


def _resample_values(sums: Array) -> Array:
    """Return [resample, system] from [system, (numerator, denominator), lemma].

    As in the Agresti-Coull interval, one lemma of successes and one of failures are added. Without
    them, lemmas that all have the same value would give an interval of zero width.
    """
    pseudo_lemmas = np.array([[[1, 0], [1, 1]], [[0, 1], [1, 1]]])[: len(sums)]
    sums = np.concatenate([sums, pseudo_lemmas * sums[:, 1].mean()], -1)
    totals = np.moveaxis(sums @ _draw_resample_counts(sums.shape[-1]), -1, 0)
    return totals[..., 0] / np.where(totals[..., 1], totals[..., 1], 1)


@lru_cache(maxsize=16)
def _draw_resample_counts(count: int) -> Array:
    """Return [lemma, resample]: how often the lemma is drawn. All runs on a test set share it."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(count, size=count) for _ in range(RESAMPLE_COUNT))
    return np.array([np.bincount(d, minlength=count).astype(np.uint8) for d in draws]).T
