"""A ranker of hypernym candidates: a conditional logit, plus a small network for interactions."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from core.inference.calibration.conditional_logit import fit_conditional_logit
from core.inference.features.protocol import FeatureTable, State
from core.utils.arrays import Array

HIDDEN_WIDTH, STEP_COUNT, BATCH_SIZE = 16, 150, 128
LEARNING_RATE = 0.02
L2_PENALTY = 25.0
"""Relative to the summed loss, so the network stays near zero on a small taxonomy."""


def fit_ranker(features: Array, is_correct: Array) -> State:
    """`features` is [query, candidate, column], and `is_correct` [query, candidate]."""
    query_count, candidate_count, width = features.shape
    rows = features.reshape(-1, width)
    mean, deviation = rows.mean(0), rows.std(0)
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-6)
    table = FeatureTable({str(i): column for i, column in enumerate(((rows - mean) * scale).T)})
    linear = fit_conditional_logit(table, np.full(query_count, candidate_count), is_correct.ravel())
    generator = torch.Generator().manual_seed(0)
    state = {
        "mean": torch.tensor(mean),
        "scale": torch.tensor(scale),
        "linear": torch.tensor([*linear.values()]),
        "hidden": torch.randn(width, HIDDEN_WIDTH, generator=generator) / (3 * width) ** 0.5,
        "hidden_bias": torch.zeros(HIDDEN_WIDTH),
        "output": torch.zeros(HIDDEN_WIDTH),
    }
    if (is_used := is_correct.any(1)).any():
        targets = torch.tensor(is_correct[is_used]).float()
        _train_network(state, torch.tensor(features[is_used]), F.normalize(targets, 1), generator)
    return {name: tensor.detach() for name, tensor in state.items()}


def compute_ranker_logits(state: State, features: Tensor) -> Tensor:
    x = (features - state["mean"]) * state["scale"]
    return (
        x @ state["linear"] + F.gelu(x @ state["hidden"] + state["hidden_bias"]) @ state["output"]
    )


@torch.enable_grad()
def _train_network(
    state: State, features: Tensor, targets: Tensor, generator: torch.Generator
) -> None:
    parameters = [state[name].requires_grad_() for name in ("hidden", "hidden_bias", "output")]
    optimizer = torch.optim.Adam(parameters, weight_decay=L2_PENALTY / len(features))
    for step in range(STEP_COUNT):
        rows = torch.randint(len(features), (BATCH_SIZE,), generator=generator)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEP_COUNT)
        optimizer.zero_grad()
        F.cross_entropy(compute_ranker_logits(state, features[rows]), targets[rows]).backward()
        optimizer.step()
