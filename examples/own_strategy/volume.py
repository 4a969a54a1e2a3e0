"""A loss term for any region geometry: a query should be smaller than its parents."""

from pydantic import Field

from core.config.registry import SettingsModel
from core.geometry.losses import LossTerm


class VolumePenalty(LossTerm):
    class ExtraSettings(SettingsModel):
        volume_weight: float = Field(0.1, ge=0)
        """The weight of the penalty."""
        volume_margin: float = Field(2.0, ge=0)
        """By how much a parent's log volume should exceed the query's."""

    def compute_loss(self, episode):
        query_volumes = episode.geometry.compute_log_volume(episode.queries)
        prototype_volumes = episode.geometry.compute_log_volume(episode.prototypes)
        gaps = prototype_volumes - query_volumes[:, None]
        is_parent = episode.labels.is_parent
        penalties = (self.settings.volume_margin - gaps).relu() * is_parent
        return self.settings.volume_weight * penalties.sum() / is_parent.sum().clamp(min=1)
