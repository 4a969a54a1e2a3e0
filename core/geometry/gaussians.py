"""Density order embeddings (Athiwaratkun and Wilson, 2018), with diagonal Gaussians.

An embedding is [mean, log variance]. y contains x if KL(x ‖ y) is below `gaussian_threshold`.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from core.geometry.region import RegionGeometry

MAX_LOG_VARIANCE = 20.0
"""Ratios of variances then stay far from float32's overflow."""
OUTLINE_POINT_COUNT = 64


class GaussianGeometry(RegionGeometry):
    def get_embedding_width(self) -> int:
        return 2 * self.settings.box_dim

    def to_embeddings(self, head_output: Tensor) -> Tensor:
        """Narrow densities at first, or all would contain one another and have no gradient."""
        means, raw_log_variances = head_output.chunk(2, -1)
        offset = math.log1p(self.settings.gaussian_threshold)
        return torch.cat([means, raw_log_variances - offset], -1)

    def compute_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return self._to_log_p(_compute_divergence(x, y)), self._to_log_p(_compute_divergence(y, x))

    def compute_pairwise_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        divergences = _compute_pairwise_divergence(x, y), _compute_pairwise_divergence(y, x).T
        return self._to_log_p(divergences[0]), self._to_log_p(divergences[1])

    def compute_log_volume(self, embeddings: Tensor) -> Tensor:
        return _split_parameters(embeddings)[1].sum(-1) / 2

    def compute_bounds(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """A density whose mean is outside this ellipsoid exceeds the threshold."""
        means, log_variances = _split_parameters(embedding)
        radii = (2 * self.settings.gaussian_threshold * log_variances.exp()).sqrt()
        return means - radii, means + radii

    def compute_outline(self, embedding: Tensor) -> tuple[list[float], list[float]]:
        low, high = self.compute_bounds(embedding)
        indices = torch.arange(OUTLINE_POINT_COUNT + 1) % OUTLINE_POINT_COUNT
        angles = indices.to(embedding)[:, None] * (2 * math.pi / OUTLINE_POINT_COUNT)
        points = (high + low + (high - low) * torch.cat([angles.cos(), angles.sin()], 1)) / 2
        return points[:, 0].tolist(), points[:, 1].tolist()

    def _to_log_p(self, divergences: Tensor) -> Tensor:
        """A sigmoid on a logarithmic scale, so that distant pairs do not dominate the loss."""
        margins = (
            math.log1p(self.settings.gaussian_threshold) - (1 + divergences.clamp(min=0)).log()
        )
        return F.logsigmoid(margins / self.settings.gaussian_temperature)


def _split_parameters(embeddings: Tensor) -> tuple[Tensor, Tensor]:
    means, log_variances = embeddings.chunk(2, -1)
    return means, log_variances.clamp(-MAX_LOG_VARIANCE, MAX_LOG_VARIANCE)


def _compute_divergence(x: Tensor, y: Tensor) -> Tensor:
    """Return KL(x ‖ y)."""
    (x_means, x_log_variances), (y_means, y_log_variances) = map(_split_parameters, (x, y))
    log_ratios = x_log_variances - y_log_variances
    squared_distances = (x_means - y_means).square() * (-y_log_variances).exp()
    return (squared_distances + log_ratios.exp() - 1 - log_ratios).sum(-1) / 2


def _compute_pairwise_divergence(x: Tensor, y: Tensor) -> Tensor:
    """Return the same as [x, y], by one matrix product. Its terms cancel, so it is in float64."""
    x_means, x_log_variances = _split_parameters(x.double())
    y_means, y_log_variances = _split_parameters(y.double())
    precisions = (-y_log_variances).exp()
    x_terms = torch.cat([x_log_variances.exp() + x_means.square(), -2 * x_means], 1)
    y_terms = torch.cat([precisions, y_means * precisions], 1)
    y_offsets = (y_means.square() * precisions + y_log_variances - 1).sum(1)
    products = torch.addmm(y_offsets, x_terms, y_terms.T).to(x.dtype)
    return (products - x_log_variances.sum(1, keepdim=True).to(x.dtype)) / 2
