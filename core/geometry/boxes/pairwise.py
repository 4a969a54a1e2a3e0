"""Gumbel containment of many pairs: by compiled kernels on a CPU, and else by the plain formula."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from core.geometry.boxes import gumbel
from core.utils.arrays import Array

MIN_KERNEL_ELEMENTS = 1 << 15
"""Below it, inference uses the plain formula, so that predicting one word does not load Numba."""
BLOCK_ELEMENTS = 1 << 24
"""The plain formula processes at most this many sides at a time, which bounds its memory."""


def compute_pairwise_log_containment(
    x: Tensor, y: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """Return log P(y | x) and log P(x | y), as [x, y]."""
    (low_x, high_x), (low_y, high_y) = (gumbel.compute_corners(b, temperature) for b in (x, y))
    row_size = low_y.numel()
    if _uses_kernels(x, len(x) * row_size):
        intersection = _PairwiseIntersection.apply(low_x, high_x, low_y, high_y, None)
    elif len(x) * row_size <= BLOCK_ELEMENTS:
        intersection = gumbel.compute_log_intersection(
            low_x[:, None], high_x[:, None], low_y, high_y
        )
    else:
        blocks = (c[:, None].split(max(1, BLOCK_ELEMENTS // row_size)) for c in (low_x, high_x))
        intersection = torch.cat(
            [
                checkpoint(
                    gumbel.compute_log_intersection, *block, low_y, high_y, use_reentrant=False
                )
                for block in zip(*blocks, strict=True)
            ]
        )
    volumes = gumbel.compute_log_gumbel_volume(torch.cat([x, y]), temperature)
    return gumbel.compute_log_ratios(intersection, volumes[: len(x), None], volumes[len(x) :])


def compute_indexed_log_containment(
    x: Tensor, y: Tensor, indices: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """Return the same for each x[i] with y[indices[i]] only. It needs `can_use_kernels`."""
    corners = (corner for b in (x, y) for corner in gumbel.compute_corners(b, temperature))
    intersection = _PairwiseIntersection.apply(*corners, _to_array(indices))
    volumes = gumbel.compute_log_gumbel_volume(torch.cat([x, y]), temperature)
    y_volumes = volumes[len(x) :].expand(len(x), -1).gather(1, indices)
    return gumbel.compute_log_ratios(intersection, volumes[: len(x), None], y_volumes)


def compute_row_log_containment(x: Tensor, y: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """Return `gumbel.compute_log_containment`, faster for [row, box] without gradients."""
    is_plain = x.ndim != 2 or x.shape != y.shape or x.requires_grad or y.requires_grad
    if is_plain or not _uses_kernels(x, x.numel() // 2):
        return gumbel.compute_log_containment(x, y, temperature)

    from core.geometry.boxes import kernels

    x_corners, y_corners = (
        [_to_array(c.T) for c in gumbel.compute_corners(b, temperature)] for b in (x, y)
    )
    # A box's volume is its intersection with one that contains everything.
    unbounded = [np.full((len(x_corners[0]), 1), bound, np.float32) for bound in (-1e30, 1e30)]
    intersection, *volumes = (
        torch.from_numpy(kernels.compute_intersections(low[None], high[None], *corners, None)[0])
        for (low, high), corners in (
            (x_corners, y_corners),
            (unbounded, x_corners),
            (unbounded, y_corners),
        )
    )
    return gumbel.compute_log_ratios(intersection, *volumes)


def can_use_kernels(boxes: Tensor) -> bool:
    return boxes.is_cpu and boxes.dtype == torch.float32


def _uses_kernels(boxes: Tensor, side_count: int) -> bool:
    is_worthwhile = boxes.requires_grad or side_count >= MIN_KERNEL_ELEMENTS
    return can_use_kernels(boxes) and is_worthwhile


def _to_array(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().numpy()


class _PairwiseIntersection(torch.autograd.Function):
    """The backward pass recomputes the sides, which is faster than storing them."""

    @staticmethod
    def forward(
        ctx: Any,
        low_x: Tensor,
        high_x: Tensor,
        low_y: Tensor,
        high_y: Tensor,
        indices: Array | None,
    ) -> Tensor:
        from core.geometry.boxes import kernels

        ctx.corners = [*map(_to_array, (low_x[..., None], high_x[..., None], low_y.T, high_y.T))]
        ctx.indices = indices
        return torch.from_numpy(kernels.compute_intersections(*ctx.corners, indices))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from core.geometry.boxes import kernels

        indices = np.indices(grad.shape)[1] if ctx.indices is None else ctx.indices
        grads = kernels.compute_gradients(*ctx.corners, indices, _to_array(grad))
        low_x, high_x, low_y, high_y = map(torch.from_numpy, grads)
        return low_x[..., 0], high_x[..., 0], low_y.T, high_y.T, None
