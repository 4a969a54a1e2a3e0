"""The geometry's scores between a query's embedding and a candidate's prototype."""

import numpy as np

from core.inference.features.protocol import (
    CandidateBatch,
    Columns,
    FeatureGroup,
    FeatureTable,
    GeometryScores,
    State,
    TaskFeatures,
)
from core.utils.arrays import Array

HYPERNYM_PRIORS = {"log_containment": 0.6, "log_reverse_containment": 0.07}


def compress_scores(scores: Array) -> Array:
    """A signed logarithm, so that one distant prototype cannot dominate the other features."""
    return np.copysign(np.log(1 + np.abs(scores)), scores)  # NumPy does not vectorise log1p.


class GeometryFeatures(FeatureGroup):
    def compute_geometry_features(
        self, state: State, batch: CandidateBatch, scores: GeometryScores
    ) -> TaskFeatures:
        columns = {
            name: batch.smooth_over_documents(compress_scores(values))
            for name, values in scores.senses.items()
        }
        hypernym_table = FeatureTable(scores.hypernyms, HYPERNYM_PRIORS)
        return _build_sense_tables(batch, columns) | {"hypernym": hypernym_table}


def build_standalone_features(batch: CandidateBatch, scores: Columns) -> TaskFeatures:
    """Return WSD and new-sense tables that need no other group, from [sense candidate] scores."""
    tables = _build_sense_tables(batch, {k: compress_scores(v) for k, v in scores.items()})
    tables["new_sense"] |= FeatureTable({"bias": np.ones(len(batch.senses.lengths))})
    return tables


def _build_sense_tables(batch: CandidateBatch, columns: Columns) -> TaskFeatures:
    maxima = {name: batch.senses.compute_max(values) for name, values in columns.items()}
    return {
        "wsd": FeatureTable(columns, {"log_containment": 1.1, "log_reverse_containment": 1.6}),
        "new_sense": FeatureTable(
            maxima, {"log_containment": -0.9, "log_reverse_containment": -0.9}
        ),
    }
