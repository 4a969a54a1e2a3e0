"""Document topics: a known sense tends to recur in documents like those that it occurred in."""

import numpy as np
import torch
from torch import Tensor

from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)
from core.utils.arrays import Array, count_group_members
from core.utils.tensors import compute_dot_products, compute_mean_directions

HALF_RELIABILITY_COUNT = 5
"""A topic's reliability is 0.5 if its document has this many targets besides the query."""


def compute_document_topics(
    unit_vectors: Tensor, lemma_ids: Array, document_ids: Array
) -> tuple[Tensor, Array]:
    """Return each target's topic, the mean direction of its document, and its reliability.

    The reliability is from 0 to 1, and is also the topic's length. It is 0 for document id -1.
    """
    _, segment_ids, sizes = np.unique(document_ids, return_inverse=True, return_counts=True)
    # Down-weight repeated lemmas, so that no single lemma determines the topic.
    weights = torch.as_tensor(count_group_members(segment_ids, lemma_ids) ** -0.5).to(unit_vectors)
    directions = compute_mean_directions(unit_vectors * weights[:, None], segment_ids, len(sizes))
    other_counts = np.where(document_ids < 0, 0, sizes[segment_ids] - 1)
    reliability = other_counts / (other_counts + HALF_RELIABILITY_COUNT)
    lengths = torch.as_tensor(reliability[:, None]).to(unit_vectors)
    return directions[segment_ids] * lengths, reliability


class TopicFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        inventory, is_example = examples.inventory, ~examples.prototype_set.is_gloss
        sample = examples.prototype_set.select_rows(is_example)
        topics, _ = compute_document_topics(
            examples.unit_vectors[is_example],
            inventory.entry_lemma_ids[sample.entry_ids],
            sample.document_ids,
        )
        directions = compute_mean_directions(topics, sample.sense_ids, len(inventory.graph))
        return {"sense_topics": directions.half()}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        queries, senses, sense_topics = batch.queries, batch.senses, state["sense_topics"]
        # A training document's topic would reveal which senses are labelled in it.
        document_ids = np.where(queries.is_training_document, -1, queries.document_ids)
        lemma_ids = np.unique(queries.lemmas, return_inverse=True)[1]
        topics, reliability = compute_document_topics(batch.unit_vectors, lemma_ids, document_ids)
        # A sense without a topic would appear off-topic, so its lemma gets no topic feature.
        has_topic = sense_topics.any(1).cpu().numpy()[senses.sense_ids]
        is_comparable = np.logical_and.reduceat(has_topic, senses.starts)
        cosines = compute_dot_products(
            topics, senses.candidate_queries, sense_topics, senses.sense_ids
        )
        cosines = batch.smooth_over_documents(cosines * np.repeat(is_comparable, senses.lengths))
        new_sense = {
            "topic": senses.compute_max(cosines),
            "topic_reliability": reliability[senses.query_indices] * is_comparable,
        }
        return {
            "wsd": FeatureTable({"topic": cosines}, {"topic": 0.6}),
            "new_sense": FeatureTable(new_sense, {"topic": -1.5}),
        }
