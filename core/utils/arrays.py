"""Ragged arrays, stored as one flat array that is divided into consecutive segments."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy import sparse

Array = NDArray[Any]
BATCH_SIZE = 4096


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Return `arange(start, start + length)` of each pair, concatenated."""
    return np.repeat(starts - get_segment_starts(lengths), lengths) + np.arange(lengths.sum())


def get_segment_starts(lengths: Array) -> Array:
    return np.cumsum(lengths) - lengths


def get_segment_ids(lengths: Array) -> Array:
    """Return the index of each element's segment."""
    return np.repeat(np.arange(len(lengths)), lengths)


def compute_segment_argmax(values: Array, starts: Array) -> Array:
    """Return the index in `values` of each segment's first maximum. No segment may be empty."""
    lengths = np.diff(starts, append=len(values))
    is_maximum = values == np.repeat(np.maximum.reduceat(values, starts), lengths)
    return np.minimum.reduceat(np.where(is_maximum, np.arange(len(values)), len(values)), starts)


def count_group_members(*keys: Array) -> Array:
    """Return, for each element, the number of elements that have the same `keys`."""
    _, group_ids, sizes = np.unique(
        np.column_stack(keys), return_inverse=True, return_counts=True, axis=0
    )
    return sizes[group_ids]


def sample_per_group(group_ids: Array, max_count: int) -> Array:
    """Return the mask of a fixed random sample with at most `max_count` elements per group."""
    order = np.lexsort((np.random.default_rng(0).random(len(group_ids)), group_ids))
    sorted_ids = group_ids[order]
    mask = np.empty(len(group_ids), bool)
    mask[order] = np.arange(len(order)) - np.searchsorted(sorted_ids, sorted_ids) < max_count
    return mask


def to_padded_rows(row_ids: Array, values: Array, row_count: int) -> Array:
    """Return [row, longest row's length], padded with -1. `row_ids` must be sorted."""
    lengths = np.bincount(row_ids, minlength=row_count)
    matrix = np.full((row_count, lengths.max(initial=0)), -1)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = values
    return matrix


def find_first_indices(values: Array, targets: Array) -> Array:
    """Return the index of each target's first occurrence in `values`, which must have it."""
    distinct_values, first_indices = np.unique(values, return_index=True)
    return first_indices[np.searchsorted(distinct_values, targets)]


def find_row_entries(matrix: "sparse.csr_array", rows: Array) -> tuple[Array, Array]:
    """Return each entry's position in `rows`, and its index in `matrix.data`."""
    starts = matrix.indptr[rows]
    lengths = matrix.indptr[rows + 1] - starts
    return get_segment_ids(lengths), concatenate_ranges(starts, lengths)


def select_row_entries(matrix: "sparse.csr_array", rows: Array) -> tuple[Array, Array]:
    """Return `matrix[rows].nonzero()`, without SciPy's overhead, which dominates for few rows."""
    positions, entries = find_row_entries(matrix, rows)
    return positions, matrix.indices[entries]


def get_batch_slices(count: int, batch_size: int = BATCH_SIZE) -> list[slice]:
    """Return at least one slice, so that `count` 0 gives an empty result of the right shape."""
    return [slice(start, start + batch_size) for start in range(0, max(count, 1), batch_size)]
