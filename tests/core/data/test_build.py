import pytest

from core.config.data_settings import SPLITS
from core.config.settings import Settings
from core.data.build import build_dataset, load_dataset
from core.evaluation.items import count_items
from core.utils.errors import InputError
from tests.support.toy_data import KITCHEN


def test_splits_held_out_from_train_have_items_for_every_task(toy_settings):
    counts = count_items(load_dataset(Settings(**toy_settings)))
    kinds = "wsd", "new_sense_new", "hypernym", "hierarchy_pairs"
    assert all(counts[split][kind] for split in ("dev", "test") for kind in kinds)


def test_a_changed_file_invalidates_the_cache(toy_settings, tmp_path):
    path, text = tmp_path / "own.csv", (KITCHEN / "sentences.csv").read_text()
    for word in ("wedding", "funeral"):
        path.write_text(text.replace("wedding", word))
        assert word in "".join(load_dataset(Settings(**toy_settings | {"train": str(path)})).texts)


def test_unknown_senses_and_roots_with_few_examples_are_named(toy_settings, tmp_path):
    with pytest.raises(InputError, match="root: soup has too few examples"):
        build_dataset(Settings(**toy_settings | {"root": "soup"}))
    (tmp_path / "own.csv").write_text("text,word,sense\nAn apple,apple,aple\n")
    with pytest.raises(InputError, match=r"own\.csv, line 2: .*Did you mean apple"):
        build_dataset(Settings(**toy_settings | {"train": str(tmp_path / "own.csv")}))


@pytest.mark.slow
def test_semcor_is_split_by_document(user_cache):
    dataset = load_dataset(Settings(root="structure.n.01"))
    documents = [
        {dataset.instance_ids[row].split(".")[0] for row in dataset.get_rows(split)}
        for split in SPLITS
    ]
    assert all(documents) and len(set.union(*documents)) == sum(map(len, documents))


@pytest.mark.slow
def test_a_users_sentences_may_be_labelled_with_wordnet(user_cache, tmp_path):
    labels = {
        "dogs": "dog%1:05:00::",
        "dog": "Dog.n.01",
        "puppy": "puppy.n.01",
        "cat": "cat.n.01",
        "car": "car.n.01",
    }
    rows = [f"{n} {word} here,{word},{label}" for word, label in labels.items() for n in range(8)]
    (tmp_path / "own.csv").write_text("\n".join(["text,word,sense", *rows]))
    dataset = build_dataset(Settings(train=str(tmp_path / "own.csv"), root="animal.n.01"))
    assert dataset.lemmas == ["cat", "dog", "puppy"]
    assert dataset.skipped_counts["train"] == {"outside_root": 8}
    assert count_items(dataset)["dev"]["hypernym"]
