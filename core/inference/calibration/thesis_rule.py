"""The thesis's rule (section 3.5), which reads the geometry alone."""

from dataclasses import dataclass

import numpy as np

from core.inference.calibration.labels import GoldLabels
from core.inference.calibration.new_sense_threshold import fit_lemma_thresholds
from core.inference.queries import TaskPredictions
from core.inference.scoring import CandidateScorer
from core.utils.arrays import Array


@dataclass(frozen=True)
class ThesisRule:
    lemma_thresholds: dict[str, float]
    """The thesis's α: a sense is new if every similarity is below its lemma's threshold."""
    default_threshold: float
    """For a lemma that does not occur in dev."""
    beta: float | None
    """The containment threshold with the best hypernym MRR on dev."""

    def predict(self, scorer: CandidateScorer, mask: Array | None = None) -> TaskPredictions:
        senses, lemmas = scorer.batch.senses, scorer.batch.queries.lemmas
        thresholds = [
            self.lemma_thresholds.get(lemmas[index], self.default_threshold)
            for index in senses.query_indices
        ]
        is_new = np.ones(len(lemmas), bool)
        is_dissimilar = senses.compute_max(scorer.similarities) < thresholds
        is_new[senses.query_indices] = is_dissimilar & scorer.batch.inventory.has_new_senses
        sense_ids = senses.select_best(scorer.similarities, len(lemmas))
        return TaskPredictions(sense_ids, is_new, scorer.rankings[self.beta])


def fit_thesis_rule(scorer: CandidateScorer, labels: GoldLabels, mask: Array) -> ThesisRule:
    """Only the labels of the queries in `mask` are read."""
    senses, rankings = scorer.batch.senses, scorer.rankings
    is_gold = labels.match_senses(senses) & mask[senses.candidate_queries]
    lemmas = np.array(scorer.batch.queries.lemmas)[senses.candidate_queries[is_gold]]
    is_used = mask[scorer.batch.hypernyms.query_indices]
    return ThesisRule(
        *fit_lemma_thresholds(lemmas, scorer.similarities[is_gold]),
        beta=max(rankings, key=lambda b: labels.compute_reciprocal_ranks(rankings[b]) @ is_used),
    )
