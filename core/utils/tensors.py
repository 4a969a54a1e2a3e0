"""Tensor operations that are indexed by NumPy arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from core.utils.arrays import Array, get_batch_slices

Result = TypeVar("Result")
CPU_BATCH_ELEMENTS, GPU_BATCH_ELEMENTS = 1 << 18, 1 << 25
"""On a CPU, a batch fits in the cache. On a GPU, few batches need few kernel launches."""


def get_batch_size(rows: Tensor) -> int:
    return max(1, (CPU_BATCH_ELEMENTS if rows.is_cpu else GPU_BATCH_ELEMENTS) // rows.shape[1])


def copy_to_device(arrays: Sequence[Array], device: torch.device) -> list[Tensor]:
    """Make one asynchronous copy. Each array's item size must divide those before it."""
    tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
    if device.type == "cpu":
        return tensors
    buffer = torch.from_numpy(np.concatenate([t.numpy().ravel().view(np.uint8) for t in tensors]))
    buffer = buffer.pin_memory() if device.type == "cuda" else buffer
    pieces = buffer.to(device, non_blocking=True).split([tensor.nbytes for tensor in tensors])
    return [p.view(t.dtype).view(t.shape) for p, t in zip(pieces, tensors, strict=True)]


def compute_segment_means(rows: Tensor, segment_ids: Array | Tensor, segment_count: int) -> Tensor:
    """Return [segment, width]. An empty segment has zeros."""
    index = torch.as_tensor(segment_ids, device=rows.device)
    sums = rows.new_zeros(segment_count, rows.shape[1]).index_add(0, index, rows)
    # Not bincount, which reads its maximum back from a GPU.
    counts = rows.new_zeros(segment_count).index_add_(0, index, rows.new_ones(len(rows)))
    return sums / counts.clamp(min=1)[:, None]


def compute_mean_directions(rows: Tensor, segment_ids: Array, segment_count: int) -> Tensor:
    """Return the segment means at unit length."""
    return F.normalize(compute_segment_means(rows, segment_ids, segment_count))


def map_row_pairs(
    function: Callable[[Tensor, Tensor], Result], x: Tensor, x_rows: Array, y: Tensor, y_rows: Array
) -> Iterator[Result]:
    """Yield `function(x[x_rows], y[y_rows])` in batches, which bounds the memory."""
    batch_size = get_batch_size(x)
    x_index, y_index = (torch.as_tensor(rows, device=x.device) for rows in (x_rows, y_rows))
    for batch in get_batch_slices(len(x_rows), batch_size):
        yield function(x.index_select(0, x_index[batch]), y.index_select(0, y_index[batch]))


def compute_dot_products(x: Tensor, x_rows: Array, y: Tensor, y_rows: Array) -> Array:
    """Return `x[x_rows[i]] @ y[y_rows[i]]` for each i."""
    batches = map_row_pairs(lambda a, b: (a * b).sum(1), x, x_rows, y, y_rows)
    return torch.cat(list(batches)).cpu().numpy()
