"""The cosine between a query and the mean vectors of a candidate's training examples."""

from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)
from core.utils.tensors import compute_dot_products, compute_mean_directions


class CosineFeatures(FeatureGroup):
    """`sense_cosine` is to all the sense's examples, `entry_cosine` to those with this lemma."""

    def fit_state(self, examples: TrainingExamples) -> State:
        is_example = ~examples.prototype_set.is_gloss
        indices = examples.inventory.attested_indices
        directions = compute_mean_directions(
            examples.unit_vectors[is_example],
            indices[examples.prototype_set.entry_ids[is_example]],
            indices.max() + 1,
        )
        return {"entry_directions": directions.half()}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        senses, directions = batch.senses, batch.sense_vectors.directions
        sense_cosines = compute_dot_products(
            batch.unit_vectors, senses.candidate_queries, directions, senses.sense_ids
        )
        entry_cosines = batch.compute_entry_products(state["entry_directions"])
        columns = {
            "sense_cosine": batch.smooth_over_documents(sense_cosines),
            "entry_cosine": batch.smooth_over_documents(entry_cosines),
        }
        maxima = {name: senses.compute_max(values) for name, values in columns.items()}
        return {
            "wsd": FeatureTable(columns, {"sense_cosine": 2.0, "entry_cosine": 5.0}),
            "new_sense": FeatureTable(maxima, {"sense_cosine": -3.5}),
        }
