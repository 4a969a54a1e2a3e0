import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from core.geometry.boxes import hypernym_search
from core.geometry.boxes.gumbel import compute_log_containment
from tests.support.boxes import TEMPERATURES, create_box, create_random_boxes


@given(st.integers(0, 999), TEMPERATURES, st.integers(0, 30), st.integers(1, 60))
def test_the_search_equals_exhaustive_search(
    monkeypatch, seed, temperature, query_count, box_count
):
    constants = {"QUERY_BATCH_SIZE": 7, "INITIAL_STEP": 1}
    for name, value in constants.items():
        monkeypatch.setattr(hypernym_search, name, value)
    x = create_random_boxes(query_count, 2, seed, torch.float64).detach()
    y = create_random_boxes(box_count, 2, seed + 1, torch.float64).detach()
    log_p, _ = compute_log_containment(x[:, None], y, temperature)
    orders = (x[:, None, 2:].prod(-1) - y[:, 2:].prod(-1)).abs().argsort().tolist()
    betas = 0.05, 0.5, 0.9
    assert hypernym_search.rank_containing_boxes(x, y, temperature, betas, 3).tolist() == [
        [
            ([j for j in order if log_p[i, j] > math.log(beta)] + [-1] * 3)[:3]
            for i, order in enumerate(orders)
        ]
        for beta in betas
    ]


def test_volumes_that_would_underflow_are_still_ordered():
    query, *boxes = (
        create_box(*[interval] * 128)
        for interval in ((0, 0.1), (-0.2, 0.3), (5, 5.1), (-0.05, 0.15))
    )
    ranked = hypernym_search.rank_containing_boxes(query, torch.cat(boxes), 0.001, (0.5,), 3)
    assert ranked.tolist() == [[[2, 0, -1]]]
