"""Synthetic inputs for fine-tuning, for machines without the corpora or a pretrained model."""

from dataclasses import replace
from typing import Any

import numpy as np

from core.encoding.pretrained import serialize_model
from core.encoding.tokens import Tokens
from core.testing.synthetic import create_frozen_inputs
from core.training.inputs import Inputs


def create_fine_tuning_inputs(sense_count: int, example_count: int, **config: Any) -> Inputs:
    """Add a randomly initialised BERT, of base size by default, and 32 tokens per sentence."""
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.BertModel(transformers.BertConfig(**config))
    rng = np.random.default_rng(0)
    lengths = rng.gamma(4, 8, example_count).clip(5, 128).astype(int)
    starts = rng.integers(1, lengths - 2)
    ids = rng.integers(1, model.config.vocab_size, lengths.sum(), np.int32)
    ends = starts + rng.integers(1, 3, example_count)
    targets = np.column_stack([np.arange(example_count), starts, ends])
    return replace(
        create_frozen_inputs(sense_count, example_count, model.config.hidden_size),
        tokens=Tokens(ids, np.cumsum([0, *lengths]), targets),
        encoder_weights=serialize_model(model),
    )
