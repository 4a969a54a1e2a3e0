"""What a step would do on a GPU, counted on the `meta` device, which takes the same code path."""

import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from core.config.settings import Settings
from core.testing.synthetic import create_frozen_inputs
from core.training.model_builder import ModelBuilder
from core.training.optimization import OptimizationLoop
from core.utils.tensors import copy_to_device

META = torch.device("meta")
SYNCHRONIZING_OPERATIONS = ("_local_scalar_dense", "nonzero", "bincount", "unique", "masked_select")


class OperationLog(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.transfers, self.device_operations = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        leaves = torch.utils._pytree.tree_leaves((args, kwargs, result))
        tensors = [t for t in leaves if isinstance(t, torch.Tensor)]
        if any(t.is_meta for t in tensors):
            self.device_operations.append(function.__name__)
            if any(t.is_cpu and t.ndim for t in tensors):
                self.transfers.append(function.__name__)
        return result


@pytest.mark.parametrize(
    "changes",
    [{}, {"box_dim": 128}, *({"model": name} for name in ("metricwsd", "cones", "gaussians"))],
    ids=str,
)
def test_a_frozen_step_copies_its_episode_once_and_reads_nothing_back(
    monkeypatch, full_precision, changes
):
    monkeypatch.setattr(
        sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_: None
    )
    inputs = create_frozen_inputs(300, 2000, 16)
    loop = OptimizationLoop(ModelBuilder(Settings(**changes), inputs, META, ("train",)))
    episode = next(loop.sampler.sample_epoch(np.random.default_rng(0)))
    loop.train_step(episode)  # It creates the optimiser's state.
    with OperationLog() as log:
        loop.train_step(episode)
    assert log.transfers == ["_to_copy.default"]
    assert "_fused_adamw_.default" in log.device_operations
    assert not [op for op in log.device_operations if op.startswith(SYNCHRONIZING_OPERATIONS)]


def test_the_arrays_of_one_copy_keep_their_values(monkeypatch):
    arrays = [np.arange(5), np.arange(0), np.arange(6).reshape(2, 3).T % 2 == 0]
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *_, **__: tensor.clone())
    for tensor, array in zip(copy_to_device(arrays, META), arrays, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
