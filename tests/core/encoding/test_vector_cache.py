from dataclasses import replace

import pytest

from core.encoding import vector_cache
from core.training.trainer import Trainer


def test_a_sentence_is_encoded_once_unless_its_entry_is_corrupt(prepare_run, monkeypatch, tmp_path):
    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path))
    calls, run_encoder = [], vector_cache._run_encoder
    monkeypatch.setattr(
        vector_cache, "_run_encoder", lambda *a, **k: calls.append(1) or run_encoder(*a, **k)
    )
    expected = prepare_run()[1].vectors
    prepare_run(root="food", pooling="last")
    assert len(calls) == 1
    for path in tmp_path.glob("*/**/*"):
        if path.is_file() and path.suffix != ".lock":
            path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    assert (prepare_run()[1].vectors == expected).all() and len(calls) == 2


@pytest.mark.parametrize("train_layers", [0, 2])
def test_examples_beyond_max_examples_are_counted_but_not_encoded_or_read(
    prepare_run, monkeypatch, tmp_path, train_layers
):
    def get_cache_size():
        return sum(path.stat().st_size for path in tmp_path.glob("*/*/*.safetensors"))

    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path))
    settings, limited = prepare_run(max_examples=1, train_layers=train_layers, refit=True)
    limited_size = get_cache_size()
    _, complete = prepare_run(max_examples=None, train_layers=train_layers)
    assert limited_size < 0.8 * get_cache_size()
    masked = replace(complete, is_encoded=limited.is_encoded)
    trainers = [Trainer(settings, inputs) for inputs in (limited, masked)]
    assert trainers[0].builder.inventory.example_counts.sum() == len(
        limited.dataset.get_rows("train")
    )
    assert len({trainer.run_to_completion().to_archive().to_bytes() for trainer in trainers}) == 1
