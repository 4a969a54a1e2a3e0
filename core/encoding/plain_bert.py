"""BERT's weights as plain PyTorch modules, under the names that Transformers gives them.

The packed encoder needs nothing more, and importing Transformers' models takes longer than
everything else in a prediction.
"""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import safetensors.torch
import torch
from torch import nn

LEGACY_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


class _Container(nn.Module):
    def __init__(self, **members: Any) -> None:
        super().__init__()
        for name, member in members.items():
            setattr(self, name, member)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def load_plain_bert(directory: Path) -> nn.Module | None:
    """Return None for any other architecture. The result has no `forward`, and no dropout."""
    config = SimpleNamespace(**json.loads((directory / "config.json").read_bytes()))
    path, options = directory / "model.safetensors", vars(config)
    expected = {"model_type": "bert", "hidden_act": "gelu"}
    is_supported = expected.items() <= options.items() and "layer_norm_eps" in options
    if not is_supported or options.get("is_decoder") or not path.is_file():
        return None
    weights = {}
    for name, tensor in safetensors.torch.load_file(path).items():
        for legacy_name, current_name in LEGACY_NAMES.items():
            name = name.replace(legacy_name, current_name)
        weights[name.removeprefix("bert.")] = tensor.float()
    dropout, eps = nn.Dropout(0), config.layer_norm_eps

    def create_output() -> nn.Module:
        norm = nn.LayerNorm(config.hidden_size, eps)
        return _Container(dense=nn.Linear(1, 1), LayerNorm=norm, dropout=dropout)

    def create_layer() -> nn.Module:
        projections = {name: nn.Linear(1, 1) for name in ("query", "key", "value")}
        attention = nn.ModuleDict(
            {"self": _Container(**projections, dropout=dropout), "output": create_output()}
        )
        intermediate = _Container(dense=nn.Linear(1, 1), intermediate_act_fn=nn.GELU())
        return _Container(attention=attention, intermediate=intermediate, output=create_output())

    tables = {
        f"{name}_embeddings": nn.Embedding(1, 1) for name in ("word", "position", "token_type")
    }
    layers = nn.ModuleList(create_layer() for _ in range(config.num_hidden_layers))
    embeddings = _Container(
        **tables, LayerNorm=nn.LayerNorm(config.hidden_size, eps), dropout=dropout
    )
    model = _Container(config=config, embeddings=embeddings, encoder=_Container(layer=layers))
    for name, parameter in model.named_parameters():
        parameter.data = weights[name]  # This also replaces the placeholder's shape.
    return model
