"""Blocks of a factorial design. In a block, each level of a factor occurs equally often."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

Cell = tuple[int, ...]
"""The index of a level for each factor."""
Partition = list[list[Cell]]
MIN_FRACTION_BLOCK_SIZE = 4
"""In smaller blocks, some pairs of two-level factors cannot be balanced."""
MIN_GRID_BLOCK_SIZE = 3
"""A block of two confounds every interaction, and compares nothing once a level is infeasible."""
DISTINCT_PARTITION_COUNT, MAX_OPTIMIZED_GRID_SIZE = 4, 256
RESTART_COUNT, EXCHANGE_COUNT, EXCHANGE_SAMPLE_SIZE = 8, 40, 8
SWAPS_PER_VALUE, MAX_SWAP_COUNT = 100, 50_000


def create_blocks(
    level_counts: Sequence[int], existing: Sequence[Cell], cell_count: int
) -> list[list[Cell]]:
    """Return blocks with `cell_count` cells in total, which continue the `existing` ones."""
    grid_size, blocks = math.prod(level_counts), Partition()
    completing_count = min(-len(existing) % grid_size, cell_count)
    grid_count, remainder = divmod(cell_count - completing_count, grid_size)
    blocks += _optimize_fraction(level_counts, existing, completing_count)
    first_index = -(-len(existing) // grid_size)
    for index in range(first_index, first_index + grid_count):
        blocks += _list_partitions(tuple(level_counts), 1 + index % DISTINCT_PARTITION_COUNT)[-1]
    return blocks + _optimize_fraction(level_counts, [], remainder)


@cache
def _list_partitions(level_counts: tuple[int, ...], count: int) -> list[Partition]:
    """Return the blocks of `count` successive grids.

    Each grid's are chosen so that, with the earlier ones, they hide the least of the two-factor
    interactions (D-optimal blocking). For 2×2×2, that is the textbook's confounding of ABC alone.
    """
    earlier = _list_partitions(level_counts, count - 1) if count > 1 else []
    first = _partition_cyclically(level_counts)
    if len(first) == 1 or math.prod(level_counts) > MAX_OPTIMIZED_GRID_SIZE:
        return [*earlier, first]
    cells = np.array([*itertools.product(*map(range, level_counts))])
    # The projection of the grid's cells on the two-factor interactions.
    contrasts = [n * (x[:, None] == x) - 1 for n, x in zip(level_counts, cells.T, strict=True)]
    projection = sum(a * b for a, b in itertools.combinations(contrasts, 2)) / len(cells)

    def compute_information(partition: Partition) -> float:
        blocks = np.concatenate([*earlier, partition])
        indices = np.ravel_multi_index(tuple(np.moveaxis(blocks, -1, 0)), level_counts)
        members = np.eye(len(cells))[indices].sum(1)
        lost = members @ projection @ members.T / (blocks.shape[1] * count)
        return round(np.linalg.slogdet((1 + 1e-6) * np.eye(len(lost)) - lost)[1], 6)

    rng, results = np.random.default_rng(count), []
    for _ in range(RESTART_COUNT):
        labels = [rng.permutation(n).tolist() for n in level_counts]
        best = [[tuple(map(list.__getitem__, labels, cell)) for cell in block] for block in first]
        information = compute_information(best)
        for _ in range(EXCHANGE_COUNT):
            candidate = _exchange_cells(best, rng)
            if (value := compute_information(candidate)) >= information:
                best, information = candidate, value
        results.append((information, best))
    return [*earlier, max(results)[1]]


def _partition_cyclically(level_counts: Sequence[int]) -> Partition:
    """A cycle starts at an unused cell, and advances every factor by one level at a time."""
    cells: dict[Cell, None] = {}
    grid_size, cycle_size = math.prod(level_counts), math.lcm(*level_counts)
    for first in itertools.product(*map(range, level_counts)):
        if first not in cells:
            cycle = (np.arange(cycle_size)[:, None] + first) % level_counts
            cells |= dict.fromkeys(map(tuple, cycle.tolist()))
    size = cycle_size if cycle_size >= MIN_GRID_BLOCK_SIZE else min(2 * cycle_size, grid_size)
    ordered = list(cells)
    return [ordered[start : start + size] for start in range(0, grid_size, size)]


def _exchange_cells(partition: Partition, rng: np.random.Generator) -> Partition:
    """Exchange two or three cells of one block with as many of another that have their levels."""
    indices, size = rng.choice(len(partition), 2, replace=False).tolist(), int(rng.integers(2, 4))

    def index_subsets(block: list[Cell]) -> dict[str, tuple[Cell, ...]]:
        sample = [block[i] for i in rng.permutation(len(block))[:EXCHANGE_SAMPLE_SIZE]]
        subsets = itertools.combinations(sample, size)
        return {str([*map(sorted, zip(*cells, strict=True))]): cells for cells in subsets}

    first, second = (index_subsets(partition[index]) for index in indices)
    if (key := next((key for key in first if key in second), None)) is None:
        return partition
    moved = dict(zip(first[key] + second[key], second[key] + first[key], strict=True))
    return [[moved.get(cell, cell) for cell in block] for block in partition]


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
