"""A plugin that adds a geometry, a feature group and a metric from outside the package."""

import torch
import torch.nn.functional as F
from pydantic import Field

from core.config.registry import (
    FEATURE_GROUPS,
    GEOMETRIES,
    FeatureFlag,
    FeatureGroupSpec,
    GeometrySpec,
    SettingsModel,
)
from core.evaluation.hypernym import to_hypernym_ratio
from core.evaluation.metric import TaskMetric
from core.evaluation.registry import METRICS
from core.geometry.region import RegionGeometry
from core.inference.features.protocol import FeatureGroup, FeatureTable
from core.utils.tensors import compute_segment_means


class BallSettings(SettingsModel):
    ball_temperature: float = Field(0.5, gt=0)
    """The softness of a ball's boundary."""


class BallGeometry(RegionGeometry):
    """An embedding is [centre, radius]."""

    def get_embedding_width(self):
        return self.settings.box_dim + 1

    def to_embeddings(self, head_output):
        return torch.cat([head_output[:, :-1], F.softplus(head_output[:, -1:]) + 1e-6], 1)

    def compute_log_containment(self, x, y):
        distance = ((x[..., :-1] - y[..., :-1]).square().sum(-1) + 1e-12).sqrt()
        slack, temperature = y[..., -1] - x[..., -1], self.settings.ball_temperature
        return tuple(F.logsigmoid((s - distance) / temperature) for s in (slack, -slack))

    def compute_log_volume(self, embeddings):
        return self.settings.box_dim * embeddings[..., -1].log()

    def compute_bounds(self, embedding):
        return embedding[:-1] - embedding[-1], embedding[:-1] + embedding[-1]


class ConcentrationFeatures(FeatureGroup):
    """How tightly a sense's training vectors cluster."""

    def fit_state(self, examples):
        sense_count = len(examples.inventory.graph)
        means = compute_segment_means(
            examples.unit_vectors, examples.prototype_set.sense_ids, sense_count
        )
        return {"concentrations": means.norm(dim=1)}

    def compute_features(self, state, batch):
        values = state["concentrations"].cpu().numpy()[batch.hypernyms.sense_ids]
        return {"hypernym": FeatureTable({"concentration": values})}


def compute_miss_rate(items, predictions):
    """The share of hypernym items with no gold hypernym in the top three."""
    matches = items.labels.match_hypernyms(predictions.hypernym_ids[:, :3])
    return to_hypernym_ratio(items, ~matches.any(1))


def register_components():
    GEOMETRIES.register(
        GeometrySpec(
            name="balls", implementation=BallGeometry, has_containment=True, settings=BallSettings
        )
    )
    FEATURE_GROUPS.register(
        FeatureGroupSpec(
            name="concentration",
            implementation=ConcentrationFeatures,
            flag=FeatureFlag("concentration", True, "Add how tightly a sense's vectors cluster."),
        )
    )
    METRICS.register(
        TaskMetric(
            name="hypernym/miss_rate",
            title="miss rate",
            direction="minimize",
            item_kind="hypernym",
            compute_ratio=compute_miss_rate,
        )
    )
