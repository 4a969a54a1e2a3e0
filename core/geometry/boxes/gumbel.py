"""Gumbel boxes in log space (equations 3.1 to 3.5 of the thesis).

A box is a row [centre, half-width]. Lengths are in units of the temperature, which cancel in every
ratio of volumes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.geometry.log_space import log_softplus

TWO_GAMMA = 2 * 0.5772156649015329
"""Twice Euler's constant."""


def compute_corners(boxes: Tensor, temperature: float = 1.0) -> tuple[Tensor, Tensor]:
    centers, half_widths = (boxes / temperature).chunk(2, -1)
    return centers - half_widths, centers + half_widths


def compute_log_gumbel_volume(boxes: Tensor, temperature: float) -> Tensor:
    """Half-widths are positive, so the softplus cannot underflow."""
    return F.softplus(boxes.chunk(2, -1)[1] * (2 / temperature) - TWO_GAMMA).log().sum(-1)


def compute_log_intersection(
    low_x: Tensor, high_x: Tensor, low_y: Tensor, high_y: Tensor
) -> Tensor:
    sides = -torch.logaddexp(-high_x, -high_y) - torch.logaddexp(low_x, low_y)
    return log_softplus(sides - TWO_GAMMA).sum(-1)


def compute_log_hard_volume(boxes: Tensor) -> Tensor:
    return (2 * boxes.chunk(2, -1)[1]).log().sum(-1)


def compute_log_ratios(
    log_intersection: Tensor, log_volume_x: Tensor, log_volume_y: Tensor
) -> tuple[Tensor, Tensor]:
    """Rounding can make the intersection exceed a volume, so the results are clamped to 0."""
    return (
        (log_intersection - log_volume_x).clamp(max=0),
        (log_intersection - log_volume_y).clamp(max=0),
    )


def compute_log_containment(x: Tensor, y: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """Return log P(y | x) and log P(x | y), row by row."""
    corners = *compute_corners(x, temperature), *compute_corners(y, temperature)
    log_volumes = (compute_log_gumbel_volume(boxes, temperature) for boxes in (x, y))
    return compute_log_ratios(compute_log_intersection(*corners), *log_volumes)
