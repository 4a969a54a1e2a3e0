"""An encoder's gradients, for the tests on a CPU and those on a GPU."""

import numpy as np
import torch

from core.encoding import encoder as encoder_module
from core.encoding.pretrained import fetch_encoder_files


def compute_gradients(encoder, inputs, trunk_states=None, seed=0):
    torch.manual_seed(seed)
    encoder.zero_grad()
    encoder(inputs.tokens, np.arange(60), trunk_states).square().sum().backward()
    return {name: p.grad.clone() for name, p in encoder.named_parameters() if p.requires_grad}


def check_checkpointed_gradients(settings, inputs, device, monkeypatch):
    """With dropout, gradient checkpointing gives the gradient of the same seed without it."""
    model = fetch_encoder_files(settings.encoder).load_model()
    encoder = encoder_module.Encoder(model, settings.train_layers).move_to_device(device).train()

    def compute_gradient(seed):
        gradients = compute_gradients(encoder, inputs, seed=seed).values()
        return torch.cat([gradient.flatten() for gradient in gradients])

    monkeypatch.setitem(encoder_module.BATCH_TOKENS, device.type, 100)
    expected, with_other_masks = compute_gradient(0), compute_gradient(1)
    monkeypatch.setattr(encoder_module, "MAX_RETAINED_TOKENS", 150)
    assert (compute_gradient(0) - expected).norm() < 1e-3 * (with_other_masks - expected).norm()
