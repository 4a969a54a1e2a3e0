"""Sequence packing: batches of entire windows, with each window once and no padding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core.encoding.tokens import Tokens
from core.utils.arrays import Array, concatenate_ranges, get_segment_starts


@dataclass(frozen=True, kw_only=True)
class PackedBatch:
    target_indices: Array
    """The indices of this batch's targets among the requested rows."""
    token_indices: Array
    """Indices into `Tokens.ids`, window after window."""
    window_lengths: Array
    """In ascending order."""
    subword_indices: Array
    """The indices of the targets' subwords in this batch, target after target."""
    subword_counts: Array
    """[target]"""

    @property
    def position_ids(self) -> Array:
        return concatenate_ranges(np.zeros_like(self.window_lengths), self.window_lengths)

    @property
    def group_shapes(self) -> list[tuple[int, int]]:
        """(window count, window length) of each group of equally long windows."""
        lengths, counts = np.unique(self.window_lengths, return_counts=True)
        return list(zip(counts.tolist(), lengths.tolist(), strict=True))


def pack_batches(tokens: Tokens, rows: Array, batch_tokens: int) -> Iterator[PackedBatch]:
    """Yield batches of about `batch_tokens` tokens that cover the targets `rows`."""
    target_windows, target_starts, target_ends = tokens.targets[rows].T
    windows, first_rows, window_indices = np.unique(
        target_windows, return_index=True, return_inverse=True
    )
    # Not by window id, which depends on the other dev folds and would change the dropout masks.
    order = np.lexsort((first_rows, tokens.get_window_lengths(windows)))
    windows, window_ranks = windows[order], np.argsort(order)[window_indices]
    lengths = tokens.get_window_lengths(windows)
    offsets = get_segment_starts(lengths)
    batch_count = -(-lengths.sum() // batch_tokens)
    tokens_per_batch = -(-lengths.sum() // batch_count)
    window_bounds = np.flatnonzero(np.diff(offsets // tokens_per_batch, prepend=-1, append=-1))
    target_order = np.argsort(window_ranks, kind="stable")
    target_bounds = np.searchsorted(window_ranks[target_order], window_bounds)
    for index in range(len(window_bounds) - 1):
        batch = slice(*window_bounds[index : index + 2])
        targets = target_order[slice(*target_bounds[index : index + 2])]
        subword_counts = target_ends[targets] - target_starts[targets]
        window_offsets = offsets[window_ranks[targets]] - offsets[batch.start]
        yield PackedBatch(
            target_indices=targets,
            token_indices=concatenate_ranges(tokens.starts[windows[batch]], lengths[batch]),
            window_lengths=lengths[batch],
            subword_indices=concatenate_ranges(
                window_offsets + target_starts[targets], subword_counts
            ),
            subword_counts=subword_counts,
        )
