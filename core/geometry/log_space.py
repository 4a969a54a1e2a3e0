"""Numerically stable arithmetic on logarithms."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def log_softplus(x: Tensor) -> Tensor:
    """Exact for very negative x, where adding an epsilon would make the gradient vanish."""
    return torch.where(x < -20, x, F.softplus(x.clamp(min=-20)).log())


def log1mexp(log_p: Tensor) -> Tensor:
    """Return log(1 - P), finite for every P."""
    return torch.log(-torch.expm1(log_p.clamp(max=-1e-7)))


def compute_log_harmonic_mean(log_a: Tensor, log_b: Tensor) -> Tensor:
    return math.log(2) - torch.logaddexp(-log_a, -log_b)


def compute_log_difference(log_a: Tensor, log_b: Tensor) -> Tensor:
    """Return log |a - b|."""
    return torch.maximum(log_a, log_b) + log1mexp(-(log_a - log_b).abs())
