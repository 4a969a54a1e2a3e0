"""The thresholds that decide whether a sense is new, for the blended rule and the thesis's."""

import numpy as np

from core.inference.calibration.conditional_logit import compute_logits
from core.inference.features.protocol import Columns, Weights
from core.utils.arrays import Array


def fit_threshold(columns: Columns, weights: Weights, soft_labels: Array) -> Weights:
    """Return `weights` with the bias shifted so that the threshold of best F1 is a logit of 0."""
    if not 0 < soft_labels.sum() < len(soft_labels) or len(soft_labels) < 2:
        return weights
    logits = compute_logits(columns, weights)
    order = np.argsort(-logits, kind="stable")
    half_f1 = np.cumsum(soft_labels[order]) / (np.arange(1, len(order) + 1) + soft_labels.sum())
    last_positive = half_f1[:-1].argmax()
    threshold = float(logits[order[last_positive : last_positive + 2]].mean())
    return weights | {"bias": weights["bias"] - threshold}


def fit_lemma_thresholds(lemmas: Array, gold_similarities: Array) -> tuple[dict[str, float], float]:
    """Return each lemma's mean similarity to its gold sense (equation 3.8), and their mean."""
    distinct_lemmas, lemma_ids = np.unique(lemmas, return_inverse=True)
    if not len(distinct_lemmas):
        return {}, 0.0
    means = np.bincount(lemma_ids, gold_similarities) / np.bincount(lemma_ids)
    return dict(zip(distinct_lemmas.tolist(), means.tolist(), strict=True)), float(means.mean())
