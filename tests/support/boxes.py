"""Helpers for the tests of box arithmetic."""

import torch
from hypothesis import strategies as st

TEMPERATURES = st.sampled_from([1e-4, 1e-3, 0.01, 0.05, 0.3, 1, 10])


def create_box(*intervals):
    low, high = torch.tensor(intervals, dtype=torch.float32).T
    return torch.cat([(low + high) / 2, (high - low) / 2])[None]


def create_random_boxes(count, box_dim, seed, dtype=torch.float32):
    generator = torch.Generator().manual_seed(seed)
    centers, widths = torch.randn(2, count, box_dim, generator=generator, dtype=dtype)
    return torch.cat([centers, widths.abs() * 2 + 0.01], 1).requires_grad_()
