import math

import pytest
import torch

from core.geometry.log_space import log1mexp, log_softplus


def test_a_negative_side_keeps_its_gradient():
    side = torch.tensor(-2.0, requires_grad=True)
    value = log_softplus(side / 0.01) + math.log(0.01)
    assert value.item() == pytest.approx(-204.605, abs=1e-3)
    assert torch.autograd.grad(value, side)[0].item() == pytest.approx(100)


def test_the_negative_loss_is_finite_everywhere():
    log_p = torch.tensor([-1000, -1e-10, 0, 1e-7], requires_grad=True)
    loss = log1mexp(log_p)
    assert loss.isfinite().all() and torch.autograd.grad(loss.sum(), log_p)[0].isfinite().all()
