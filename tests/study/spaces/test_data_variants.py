"""Dev folds, from the files to the inputs that workers share."""

import numpy as np
import pytest

from core.data.build import load_dataset
from core.encoding.vector_cache import encode_batches
from core.training.inputs import load_inputs
from core.training.trainer import Trainer
from core.utils.errors import InputError
from study.spaces.data_variants import load_study_data
from study.spaces.space_file import load_space
from tests.support.toy_data import INSTRUMENTS


@pytest.fixture
def load_data(toy_settings):
    def load_with_settings(objective=None, **fixed):
        source = {"fixed": toy_settings | fixed, "replicate": True, "objective": objective}
        return load_study_data(load_space(source), {})

    return load_with_settings


def list_texts(dataset, split):
    return {dataset.texts[text_id] for text_id in dataset.spans[dataset.get_rows(split), 0]}


@pytest.mark.parametrize("kind", ["sentences", "documents", "terms"])
def test_each_fold_has_another_dev_set_and_the_same_test_set(
    load_data, corpus_with_documents, kind
):
    fixed = {
        "sentences": {},
        "documents": {"train": corpus_with_documents},
        "terms": {"taxonomy": INSTRUMENTS, "train": "terms"},
    }[kind]
    datasets = load_data("dev/hypernym/mrr", **fixed).variants[""].datasets
    train, dev, test = (
        [list_texts(d, s) for d in datasets.values()] for s in ("train", "dev", "test")
    )
    assert all(texts == test[0] for texts in test)
    assert len({frozenset(texts) for texts in dev}) == 7
    for own_train, own_dev in zip(train, dev, strict=True):
        assert own_train | own_dev == train[0] | dev[0] and not own_train & own_dev


@pytest.mark.parametrize("train_layers", [0, 1])
def test_folds_are_encoded_once_and_train_as_they_would_alone(
    load_data, monkeypatch, tmp_path, train_layers
):
    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path))
    variant, target_counts = load_data(train_layers=train_layers, epochs=1).variants[""], []

    def count_targets(encoder, tokens, rows, trunk_only):
        target_counts.append(len({tuple(target) for target in tokens.targets[rows]}))
        return encode_batches(encoder, tokens, rows, trunk_only)

    variant.run_batches = count_targets
    first, other = variant.inputs[0], variant.inputs[5]
    assert target_counts == [len(first.dataset.spans)] * (1 + train_layers)
    for name in ("vectors", "tokens", "trunk_states", "encoder_weights"):
        assert getattr(first, name) is getattr(other, name)
    settings = variant.settings.model_copy(update={"dev_fold": 5})
    alone = load_inputs(settings, load_dataset(settings))
    assert not np.array_equal(alone.vectors, other.vectors)
    actual, expected = (next(Trainer(settings, x).train_epochs()) for x in (other, alone))
    assert actual == pytest.approx(expected, abs=1e-4)


def test_a_fold_without_the_objectives_items_is_skipped(load_data, corpus_with_documents, capsys):
    data = load_data(train=corpus_with_documents)
    usable = data.space.dev_folds
    assert 0 < len(usable) < 7 and sorted(usable + data.space.unusable_folds) == list(range(7))
    assert list(data.variants[""].datasets) == usable
    assert all(counts["dev"]["hierarchy_pairs"] for counts in data.item_counts.values())
    assert "Skipping dev_fold" in capsys.readouterr().err
    with pytest.raises(InputError, match="dev has no items"):
        load_data(train=corpus_with_documents, dev_fold=data.space.unusable_folds[0])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"search": {"dev_fold": [0, 1]}}, "would choose the easiest fold"),
        ({"fixed": {"dev_fold": 7}}, "dev_fold: got 7"),
    ],
)
def test_an_invalid_dev_fold_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        load_space(source)
