"""The difference between two studies' winners, with its 95% interval."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from core.config.settings import INPUT_SETTINGS
from core.evaluation.intervals import compute_confidence_intervals, compute_values
from core.evaluation.registry import SCALE_DEPENDENT_METRICS
from core.migrations import LEMMA_SUMS_SECTION
from core.utils.arrays import Array
from study.analysis.comparability import have_fixed_items
from study.analysis.replicates import compute_seed_difference
from study.search.result import ConfigurationResult
from study.spaces.space import EVALUATION_SETTINGS
from study.storage.checkpoints import read_result
from study.storage.repository import StudyRepository


@dataclass(frozen=True)
class Difference:
    metric: str
    mean: float
    ci_low: float | None
    ci_high: float | None
    varies_over: list[str]
    """What the interval accounts for: `seeds`, `lemmas`, both or nothing."""


@dataclass(frozen=True)
class StudyWinner:
    repository: StudyRepository
    result: ConfigurationResult

    def select_folds(self, folds: set[int]) -> "StudyWinner":
        runs = [trial for trial in self.result.runs if trial.dev_fold in folds]
        return replace(self, result=replace(self.result, finished=runs))

    def read_lemma_sums(self) -> dict[str, dict[str, Array]]:
        """Return each test metric's two terms by lemma, summed over the stored runs."""
        archives = (read_result(self.repository, trial) for trial in self.result.runs)
        sections = [
            archive.get_section(LEMMA_SUMS_SECTION)
            for archive in archives
            if archive and LEMMA_SUMS_SECTION in archive.metadata
        ]
        sums: dict[str, dict[str, Array]] = {}
        for name in set.intersection(*(set(s.arrays) for s in sections)) if sections else ():
            by_lemma = sums[name] = defaultdict(lambda: np.zeros(2))
            for section in sections:
                for lemma, terms in zip(
                    section.metadata["lemmas"], section.arrays[name].T, strict=True
                ):
                    by_lemma[lemma] += terms
        return sums


def compute_differences(first: StudyWinner, second: StudyWinner) -> list[Difference]:
    """Return second minus first, for the metrics on which both were scored on the same items.

    Only their runs on common dev folds count, if there are any.
    """
    if folds := first.result.dev_folds & second.result.dev_folds:
        first, second = first.select_folds(folds), second.select_folds(folds)
    if not _have_same_data(first, second):
        return []
    a, b, differences = first.result, second.result, []
    sums = first.read_lemma_sums(), second.read_lemma_sums()
    for name in _list_comparable_metrics(a, b):
        mean, margins = b.metrics[name] - a.metrics[name], {}
        if over_seeds := compute_seed_difference(b.runs, a.runs, name):
            margins["seeds"] = [over_seeds["high"] - over_seeds["mean"]] * 2
        if all(name in s for s in sums) and (ends := _compute_margins(*(s[name] for s in sums))):
            margins["lemmas"] = ends
        # The two sources are independent, so their margins add in quadrature.
        below, above = (math.hypot(*(m[end] for m in margins.values())) for end in (0, 1))
        low, high = (mean - below, mean + above) if margins else (None, None)
        differences.append(Difference(name, mean, low, high, list(margins)))
    return differences


def _list_comparable_metrics(a: ConfigurationResult, b: ConfigurationResult) -> list[str]:
    names = [name for name in a.metrics if name in b.metrics and name.startswith(("dev/", "test/"))]
    if len({result.trial.settings.geometry_spec.containment_scale for result in (a, b)}) > 1:
        names = [name for name in names if name not in SCALE_DEPENDENT_METRICS]
    if a.trial.predates_cross_fitting != b.trial.predates_cross_fitting:
        earlier = a.trial if a.trial.predates_cross_fitting else b.trial
        names = [name for name in names if not earlier.is_metric_redefined(name)]
    has_same_dev, has_same_refit = (
        a.dev_folds == b.dev_folds,
        a.trial.settings.refit == b.trial.settings.refit,
    )
    # After a refit, the training senses are the same on every fold.
    has_same_test = has_same_refit and (has_same_dev or a.trial.settings.refit)
    return [
        name
        for name in names
        if (has_same_dev if name.startswith("dev/") else has_same_test)
        or have_fixed_items(name, a.trial)
    ]


def _compute_margins(*systems: dict[str, Array]) -> list[float]:
    """Return the paired bootstrap interval's extent below and above, or nothing if it has none."""
    lemmas = sorted({*systems[0], *systems[1]})
    a, b = ({"": (x[:, 0], x[:, 1])} for x in (np.array([s[k] for k in lemmas]) for s in systems))
    if not (compute_values(a) and (interval := compute_confidence_intervals(b, lemmas, a).get(""))):
        return []
    center = compute_values(b)[""] - compute_values(a)[""]
    return [max(center - interval[0], 0), max(interval[1] - center, 0)]


def _have_same_data(first: StudyWinner, second: StudyWinner) -> bool:
    """A fingerprint recognises moved files, but it also covers the encoder and the glosses."""
    a, b = (min(winner.result.runs, key=lambda t: t.dev_fold) for winner in (first, second))
    if first.repository.get_fingerprint(a) == second.repository.get_fingerprint(b):
        return True
    names = (*INPUT_SETTINGS, "uses_documents", "dev_fold")
    changed = {name for name in names if getattr(a.settings, name) != getattr(b.settings, name)}
    # If no setting explains the different fingerprints, a file's content has changed.
    return bool(changed) and changed.isdisjoint(EVALUATION_SETTINGS)
