import numpy as np
import pytest

from core.config.parsing import parse_settings
from core.config.settings import Settings
from core.data.build import build_dataset
from core.data.inventory import Inventory, TrainingSet
from core.evaluation.items import count_items
from core.utils.errors import InputError
from tests.support.toy_data import INSTRUMENTS, KITCHEN, write_rows


def test_held_out_terms_are_leaves_whose_texts_are_not_trained_on():
    dataset = build_dataset(Settings(taxonomy=INSTRUMENTS))
    held_out = dataset.sense_ids[dataset.get_rows("dev", "test")]
    assert (
        len(held_out) == 12 and not np.isin(held_out, dataset.taxonomy.parent_matrix.indices).any()
    )
    training = TrainingSet.from_dataset(dataset, ("train",))
    assert not np.isin(dataset.sense_ids[training.rows], held_out).any()
    assert len(training.inventory.graph) == len(dataset.taxonomy) - len(held_out)
    texts = {dataset.texts[text_id] for text_id in dataset.spans[training.rows, 0]}
    assert {
        "piano",
        "pianoforte",
        "piano: A keyboard instrument whose hammers strike strings.",
    } < texts
    counts = count_items(dataset)["dev"]
    assert counts["hypernym"] == 6 < counts["hierarchy_pairs"]
    assert counts["wsd"] == counts["new_sense"] == 0


def test_a_taxonomy_without_sentences_has_its_own_defaults():
    settings, _ = parse_settings([f"taxonomy={INSTRUMENTS}", "pooling=last4"])
    assert (settings.train, settings.pooling) == ("terms", "last4")
    assert settings.encoder != Settings().encoder
    assert Settings(taxonomy=INSTRUMENTS, train="a.csv").encoder == Settings().encoder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"root": "guitar"}, r"At least 8 are needed, and INST:0019 \(guitar\) has 4"),
        ({"test": "a.csv"}, "dev and test are held-out leaves"),
        ({"inventory": "taxonomy"}, "`inventory: training`"),
        ({"rule": "discourse"}, "terms have none"),
    ],
)
def test_invalid_combinations_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build_dataset(Settings(taxonomy=INSTRUMENTS, **changes))


def test_with_the_taxonomy_as_inventory_every_sense_is_a_candidate_and_none_is_new():
    files = {"taxonomy": str(KITCHEN / "taxonomy.csv"), "train": str(KITCHEN / "sentences.csv")}
    dataset = build_dataset(Settings(inventory="taxonomy", **files))
    inventory = Inventory.from_dataset(dataset, dataset.get_rows("train"))
    assert len(inventory.graph) == dataset.taxonomy_shape["nodes"] + 1  # The joining root.
    assert inventory.has_prototype[1:].all() and not inventory.example_counts[1:].all()
    counts, default = (
        count_items(dataset)["test"],
        count_items(build_dataset(Settings(**files)))["test"],
    )
    assert counts["new_sense"] == counts["hypernym"] == 0 < default["hypernym"]
    assert counts["wsd"] > default["wsd"]


def test_the_summary_gives_the_share_of_terms_with_a_definition(tmp_path):
    rows = [[f"term {i}", "root", "A term." * (i < 9)] for i in range(11)]
    path = write_rows(tmp_path / "a.csv", "child,parent,gloss", rows)
    dataset = build_dataset(Settings(taxonomy=str(path)))
    assert dataset.taxonomy_shape["definitions"] == 9
    assert "Terms with a definition: 75%" in dataset.format_summary()
