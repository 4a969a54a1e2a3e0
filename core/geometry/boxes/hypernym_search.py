"""The thesis's hypernym rule (3.9): the boxes that contain a query, nearest in volume first.

The search is exact. It expands outwards from the query's volume, so if many boxes contain the
query, it evaluates few pairs.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.geometry.boxes import gumbel
from core.geometry.boxes.pairwise import compute_pairwise_log_containment
from core.geometry.log_space import compute_log_difference

QUERY_BATCH_SIZE = 256
INITIAL_STEP, MAX_STEP = 512, 2048
"""How many more boxes an iteration of the search examines in each direction."""


def rank_containing_boxes(
    queries: Tensor, boxes: Tensor, temperature: float, betas: tuple[float, ...], count: int
) -> Tensor:
    """Return [beta, query, rank] of indices into `boxes`, padded with -1."""
    log_volumes, order = gumbel.compute_log_hard_volume(boxes).sort(stable=True)
    boxes, thresholds = boxes[order], queries.new_tensor(betas)
    ranked = order.new_empty(len(betas), len(queries), count)
    query_order = gumbel.compute_log_hard_volume(queries).argsort()
    for batch in query_order.split(QUERY_BATCH_SIZE) if len(queries) else ():
        ranked[:, batch] = _search_by_volume(
            queries[batch], boxes, log_volumes, temperature, thresholds, count
        )
    return F.pad(order, (0, 1), value=-1)[ranked]


def _compute_closeness(log_volume_a: Tensor, log_volume_b: Tensor) -> Tensor:
    return -compute_log_difference(log_volume_a, log_volume_b)


def _search_by_volume(
    queries: Tensor,
    boxes: Tensor,
    log_volumes: Tensor,
    temperature: float,
    betas: Tensor,
    count: int,
) -> Tensor:
    """Both `queries` and `boxes` must be sorted by volume."""
    query_volumes = gumbel.compute_log_hard_volume(queries)
    best_scores = queries.new_full((len(betas), len(queries), count), -torch.inf)
    ranked = torch.full_like(best_scores, -1, dtype=torch.long)
    is_active = torch.ones_like(best_scores[..., 0], dtype=torch.bool)
    start = end = int(torch.searchsorted(log_volumes, query_volumes[len(queries) // 2]))
    step = INITIAL_STEP
    while is_active.any():
        active = is_active.any(0).nonzero()[:, 0]
        thresholds = torch.where(is_active, betas[:, None], 1).amin(0)[active]
        new_start, new_end = max(start - step, 0), min(end + step, len(boxes))
        added = torch.cat([torch.arange(new_start, start), torch.arange(end, new_end)])
        added = added.to(queries.device)
        start, end, step = new_start, new_end, min(2 * step, MAX_STEP)

        log_p, _ = compute_pairwise_log_containment(queries[active], boxes[added], temperature)
        i, j = (log_p > thresholds.log()[:, None]).nonzero(as_tuple=True)
        matches, columns = added[j].unique(return_inverse=True)
        scores = queries.new_full((len(betas), len(active), len(matches)), -torch.inf)
        closeness = _compute_closeness(query_volumes[active[i]], log_volumes[added[j]])
        scores[:, i, columns] = torch.where(
            log_p[i, j] > betas.log()[:, None], closeness, -torch.inf
        )
        best_scores[:, active], top = torch.cat([best_scores[:, active], scores], 2).topk(count)
        candidates = torch.cat([ranked[:, active], matches.expand_as(scores)], 2)
        ranked[:, active] = candidates.gather(2, top)

        # The best score that a box outside the examined range could have.
        bound = torch.full_like(query_volumes, -torch.inf)
        if start > 0:
            bound = _compute_closeness(query_volumes, query_volumes.minimum(log_volumes[start - 1]))
        if end < len(boxes):
            larger = query_volumes.maximum(log_volumes[end])
            bound = bound.maximum(_compute_closeness(query_volumes, larger))
        is_active &= best_scores[..., -1] < bound
    return ranked.masked_fill(best_scores == -torch.inf, -1)
