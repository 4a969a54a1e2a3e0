from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

from core.encoding import encoder as encoder_module
from core.encoding import layers
from core.encoding.encoder import Encoder
from core.encoding.pretrained import fetch_encoder_files
from tests.support.gradients import check_checkpointed_gradients, compute_gradients
from tests.support.tokens import SPANS, get_subwords, tokenize_spans


def check_vectors_equal_the_models_own(model, tokens):
    for pooling, layer_count in (("last", 1), ("last4", 4)):
        with torch.no_grad():
            vectors = Encoder(model, 0, pooling)(tokens, np.arange(len(SPANS)))
        for vector, (window, start, end) in zip(vectors, tokens.targets, strict=True):
            ids = torch.tensor(tokens.ids[tokens.starts[window] : tokens.starts[window + 1]])
            states = model(ids[None].long(), output_hidden_states=True).hidden_states[-layer_count:]
            expected = torch.cat(states)[:, start:end].mean((0, 1))
            torch.testing.assert_close(vector, expected, atol=1e-4, rtol=1e-3)


def test_packed_vectors_equal_the_models_own(toy_settings, full_precision):
    files = fetch_encoder_files(toy_settings["encoder"])
    check_vectors_equal_the_models_own(files.load_model(), tokenize_spans(files.load_tokenizer()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected_subword"),
    [
        ("bert-base-uncased", "bank"),
        ("FacebookAI/roberta-base", "Ġbank"),
        ("distilbert/distilbert-base-uncased", "bank"),
        ("sentence-transformers/all-MiniLM-L6-v2", "bank"),
        ("sentence-transformers/all-mpnet-base-v2", "bank"),
    ],
)
def test_pretrained_architectures(name, expected_subword, full_precision):
    files = fetch_encoder_files(name)
    tokenizer = files.load_tokenizer()
    tokens = tokenize_spans(tokenizer)
    assert get_subwords(tokenizer, tokens, 0) == [expected_subword]
    assert [word.lstrip("Ġ") for word in get_subwords(tokenizer, tokens, 1)] == ["took", "place"]
    check_vectors_equal_the_models_own(files.load_model(), tokens)


def checkpoint_like_cuda(function, *arguments, **options):
    """PyTorch always restores the CPU's random state, but a GPU's only for tensor arguments."""
    has_tensor = any(map(torch.is_tensor, arguments))
    return checkpoint(function, *arguments, preserve_rng_state=has_tensor, **options)


def test_gradient_checkpointing_gives_the_same_gradient_with_dropout(prepare_run, monkeypatch):
    monkeypatch.setattr(encoder_module, "checkpoint", checkpoint_like_cuda)
    check_checkpointed_gradients(*prepare_run(train_layers="all"), torch.device("cpu"), monkeypatch)


def test_cached_trunk_states_and_padded_attention_give_the_same_gradient(
    prepare_run, monkeypatch, full_precision, tmp_path
):
    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path))
    settings, inputs = prepare_run(train_layers=2)
    encoder = Encoder(fetch_encoder_files(settings.encoder).load_model(), 2).eval()
    expected = compute_gradients(encoder, inputs)
    assert {name.split(".")[3] for name in expected} == {"4", "5"}
    from_cache = compute_gradients(encoder, inputs, inputs.trunk_states)
    torch.testing.assert_close(from_cache, expected, atol=0.02, rtol=0.02)
    padded = partial(layers.create_padded_attention, device=torch.device("cpu"))
    monkeypatch.setattr(layers, "create_grouped_attention", padded)
    torch.testing.assert_close(compute_gradients(encoder, inputs), expected, atol=1e-3, rtol=1e-3)
