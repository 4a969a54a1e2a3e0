"""Each sense is a ball. An embedding is [centre, radius]."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from core.config.registry import SettingsModel
from core.geometry.region import RegionGeometry


class Balls(RegionGeometry):
    class ExtraSettings(SettingsModel):
        ball_temperature: float = Field(0.5, gt=0)
        """The distance over which containment falls off at a ball's boundary."""

    def get_embedding_width(self) -> int:
        return self.settings.box_dim + 1

    def to_embeddings(self, head_output: Tensor) -> Tensor:
        radii = F.softplus(head_output[:, -1:]) + 1e-6
        return torch.cat([head_output[:, :-1], radii], 1)

    def compute_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """y contains x if its radius exceeds x's by the distance between their centres."""
        distance = (x[..., :-1] - y[..., :-1]).norm(dim=-1)
        radius_gap, temperature = y[..., -1] - x[..., -1], self.settings.ball_temperature
        return (
            F.logsigmoid((radius_gap - distance) / temperature),
            F.logsigmoid((-radius_gap - distance) / temperature),
        )

    def compute_log_volume(self, embeddings: Tensor) -> Tensor:
        return self.settings.box_dim * embeddings[..., -1].log()

    def compute_bounds(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        return embedding[:-1] - embedding[-1], embedding[:-1] + embedding[-1]

    def compute_outline(self, embedding: Tensor) -> tuple[list[float], list[float]]:
        (x, y, radius), angles = embedding, torch.linspace(0, 2 * torch.pi, 65)
        return (x + radius * angles.cos()).tolist(), (y + radius * angles.sin()).tolist()
