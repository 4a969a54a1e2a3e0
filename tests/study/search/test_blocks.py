import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from study.search.blocks import create_blocks


@settings(max_examples=25)
@given(level_counts=st.lists(st.integers(2, 4), min_size=1, max_size=3), units=st.integers(1, 6))
def test_every_block_has_each_level_equally_often(level_counts, units):
    cell_count, grid_size = units * math.lcm(*level_counts), math.prod(level_counts)
    blocks = create_blocks(level_counts, [], cell_count)
    for block, (factor, count) in itertools.product(blocks, enumerate(level_counts)):
        assert Counter(cell[factor] for cell in block) == dict.fromkeys(
            range(count), len(block) / count
        )
    counts = Counter(cell for block in blocks for cell in block)
    assert counts.total() == cell_count and max(counts.values()) == math.ceil(
        cell_count / grid_size
    )


@pytest.mark.parametrize(
    ("level_counts", "cell_count"),
    [((2, 2, 2), 4), ((4, 2, 2), 8), ((3, 3, 3), 9), ((2, 2, 2, 2, 2), 8), ((6, 3, 2), 18)],
)
def test_a_fraction_balances_pairs_of_factors(level_counts, cell_count):
    cells = [cell for block in create_blocks(level_counts, [], cell_count) for cell in block]
    for a, b in itertools.combinations(range(len(level_counts)), 2):
        counts = Counter((cell[a], cell[b]) for cell in cells)
        assert len(counts) == level_counts[a] * level_counts[b]
        assert max(counts.values()) == math.ceil(cell_count / len(counts))


@pytest.mark.parametrize("count", [4, 24])
def test_an_extended_fraction_becomes_the_full_grid(count):
    first = [cell for block in create_blocks((6, 3, 2), [], count) for cell in block]
    second = [cell for block in create_blocks((6, 3, 2), first, 36 - count) for cell in block]
    assert len({*first, *second}) == 36


@pytest.mark.parametrize(
    ("level_counts", "cell_count"),
    [((2, 2), 12), ((2, 2, 2), 8), ((2, 2, 2), 16), ((3, 3), 18), ((4, 2), 16), ((6, 3, 2), 36)],
)
def test_blocks_leave_two_factor_interactions_estimable(level_counts, cell_count):
    blocks = create_blocks(level_counts, [], cell_count)
    runs = [(index, *cell) for index, block in enumerate(blocks) for cell in block]
    pairs = itertools.combinations(range(1, len(level_counts) + 1), 2)
    cells = np.hstack([pd.get_dummies([f"{r[a]} {r[b]}" for r in runs]) for a, b in pairs])
    with_blocks = np.hstack([cells, pd.get_dummies([run[0] for run in runs])])
    assert len(blocks) > 1
    assert np.linalg.matrix_rank(with_blocks) == np.linalg.matrix_rank(cells) + len(blocks) - 1
