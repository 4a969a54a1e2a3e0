"""The difference between two studies' winners, with its 95% interval."""

import math
from dataclasses import dataclass

import numpy as np

from core.config.settings import INPUT_SETTINGS
from core.evaluation.intervals import Ratios, compute_confidence_intervals, compute_values
from core.evaluation.registry import SCALE_DEPENDENT_METRICS
from core.migrations import LEMMA_SUMS_SECTION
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

    def read_lemma_sums(self) -> tuple[list[str], Ratios]:
        """Return test's lemmas, and each metric's terms by lemma, summed over the stored runs."""
        archives = (read_result(self.repository, trial) for trial in self.result.runs)
        sections = [
            archive.get_section(LEMMA_SUMS_SECTION)
            for archive in archives
            if archive and LEMMA_SUMS_SECTION in archive.metadata
        ]
        if not sections:
            return [], {}
        names = [name for name in sections[0].arrays if all(name in s.arrays for s in sections)]
        sums = {name: np.sum([section.arrays[name] for section in sections], 0) for name in names}
        return sections[0].metadata["lemmas"], {name: (a, b) for name, (a, b) in sums.items()}


def compute_differences(first: StudyWinner, second: StudyWinner) -> list[Difference]:
    """Return second minus first, or nothing if they were not scored on the same data."""
    (lemmas, baseline), (other_lemmas, ratios) = first.read_lemma_sums(), second.read_lemma_sums()
    if not _have_same_data(first, second) or (lemmas and other_lemmas and lemmas != other_lemmas):
        return []
    a, b = first.result, second.result
    names = [name for name in a.metrics if name in b.metrics and name.startswith(("dev/", "test/"))]
    if len({result.trial.settings.geometry_spec.containment_scale for result in (a, b)}) > 1:
        names = [name for name in names if name not in SCALE_DEPENDENT_METRICS]
    if a.trial.predates_cross_fitting != b.trial.predates_cross_fitting:
        earlier = a.trial if a.trial.predates_cross_fitting else b.trial
        names = [name for name in names if not earlier.is_metric_redefined(name)]
    ratios = {name: ratios[name] for name in names if name in ratios and name in baseline}
    intervals = compute_confidence_intervals(ratios, lemmas, baseline) if ratios else {}
    values, baseline_values, differences = compute_values(ratios), compute_values(baseline), []
    for name in names:
        mean, margins = b.metrics[name] - a.metrics[name], {}
        if over_seeds := compute_seed_difference(b, a, name):
            margins["seeds"] = [over_seeds["high"] - over_seeds["mean"]] * 2
        if name in intervals:
            (low, high), center = intervals[name], values[name] - baseline_values[name]
            margins["lemmas"] = [max(center - low, 0), max(high - center, 0)]
        # The two sources are independent, so their margins add in quadrature.
        below, above = (math.hypot(*(m[end] for m in margins.values())) for end in (0, 1))
        ends = (mean - below, mean + above) if margins else (None, None)
        differences.append(Difference(name, mean, ends[0], ends[1], list(margins)))
    return differences


def _have_same_data(first: StudyWinner, second: StudyWinner) -> bool:
    """A fingerprint recognises moved files, but it also covers the encoder and the glosses."""
    a, b = first.result.trial, second.result.trial
    if first.repository.get_fingerprint(a) == second.repository.get_fingerprint(b):
        return True
    names = (*INPUT_SETTINGS, "uses_documents")
    changed = {name for name in names if getattr(a.settings, name) != getattr(b.settings, name)}
    # If no setting explains the different fingerprints, a file's content has changed.
    return bool(changed) and changed.isdisjoint(EVALUATION_SETTINGS)
