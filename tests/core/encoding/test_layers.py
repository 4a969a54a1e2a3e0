import numpy as np
import pytest
import torch

from core.encoding import layers
from core.encoding.packing import pack_batches
from core.encoding.pretrained import fetch_encoder_files
from tests.support.tokens import SPANS, tokenize_spans


@pytest.mark.parametrize("max_unfused_length", [0, layers.MAX_UNFUSED_LENGTH])
def test_attention_in_bfloat16_is_close_to_float32(toy_settings, monkeypatch, max_unfused_length):
    monkeypatch.setattr(layers, "MAX_UNFUSED_LENGTH", max_unfused_length)
    tokens = tokenize_spans(fetch_encoder_files(toy_settings["encoder"]).load_tokenizer())
    (batch,) = pack_batches(tokens, np.arange(len(SPANS)), 1000)
    attention = layers.create_grouped_attention(batch, head_count=4)
    qkv = torch.randn(3, len(batch.token_indices), 64, generator=torch.Generator().manual_seed(0))
    actual = attention(*qkv.bfloat16(), 0.0).float()
    torch.testing.assert_close(actual, attention(*qkv, 0.0), atol=0.03, rtol=0.02)
