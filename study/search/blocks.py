"""Blocks of a factorial design. In a block, each level of a factor occurs equally often."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

Cell = tuple[int, ...]
"""The index of a level for each factor."""
MIN_FRACTION_BLOCK_SIZE = 4
"""In smaller blocks, some pairs of two-level factors cannot be balanced."""
SWAPS_PER_VALUE, MAX_SWAP_COUNT = 100, 50_000


def create_blocks(
    level_counts: Sequence[int], existing: Sequence[Cell], cell_count: int
) -> list[list[Cell]]:
    """Return blocks with `cell_count` cells in total, which continue the `existing` ones."""
    grid_size, blocks = math.prod(level_counts), []
    completing_count = min(-len(existing) % grid_size, cell_count)
    grid_count, remainder = divmod(cell_count - completing_count, grid_size)
    blocks += _optimize_fraction(level_counts, existing, completing_count)
    blocks += _partition_grid(level_counts) * grid_count if grid_count else []
    return blocks + _optimize_fraction(level_counts, [], remainder)


def _partition_grid(level_counts: Sequence[int]) -> list[list[Cell]]:
    """A block starts at an unused cell, and advances every factor by one level at a time."""
    blocks, used, size = [], set[Cell](), math.lcm(*level_counts)
    for first in itertools.product(*map(range, level_counts)):
        if first not in used:
            cells = (np.arange(size)[:, None] + first) % level_counts
            blocks.append(list(map(tuple, cells.tolist())))
            used.update(blocks[-1])
    return blocks


def _optimize_fraction(
    level_counts: Sequence[int], existing: Sequence[Cell], cell_count: int
) -> list[list[Cell]]:
    """Swap levels within blocks, so that pairs of levels are balanced and cells do not repeat."""
    min_size, factor_count = math.lcm(*level_counts), len(level_counts)
    size = min_size * math.ceil(MIN_FRACTION_BLOCK_SIZE / min_size)
    positions = len(existing) + np.arange(cell_count)
    rows = (positions[:, None] % level_counts).tolist()
    groups = [*itertools.combinations(range(factor_count), 2), tuple(range(factor_count))]
    counts: Counter[tuple[Cell, Cell]] = Counter()

    def update_counts(cells: Sequence[Sequence[int]], step: int) -> int:
        """Return the change in the sum of squared counts."""
        change = 0
        for cell, group in itertools.product(cells, groups):
            key = group, tuple(cell[factor] for factor in group)
            change += 2 * step * counts[key] + 1
            counts[key] += step
        return change

    def swap_levels(a: list[int], b: list[int], factor: int) -> int:
        change = update_counts([a, b], -1)
        a[factor], b[factor] = b[factor], a[factor]
        return change + update_counts([a, b], 1)

    update_counts([*existing, *rows], 1)
    block_ids = (positions // size - len(existing) // size).tolist()
    blocks: list[list[list[int]]] = [[] for _ in set(block_ids)]
    for block_id, cell in zip(block_ids, rows, strict=True):
        blocks[block_id].append(cell)
    rng = np.random.default_rng(0)
    swap_count = min(SWAPS_PER_VALUE * cell_count * (factor_count - 1), MAX_SWAP_COUNT)
    for row, offset, factor in rng.integers(2**31, size=(swap_count, 3)).tolist():
        block = blocks[block_ids[row % cell_count]]
        swap = rows[row % cell_count], block[offset % len(block)], factor % factor_count
        if swap_levels(*swap) > 0:
            swap_levels(*swap)
    return [list(map(tuple, block)) for block in blocks]
