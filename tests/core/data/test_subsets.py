import unicodedata

import numpy as np
import pytest

from core.config.data_settings import SPLITS
from core.config.settings import Settings
from core.data.build import build_dataset
from core.data.inventory import Inventory
from core.evaluation.items import EvaluationItems
from core.evaluation.wsd import compute_accuracy
from core.inference.queries import TaskPredictions
from core.utils.errors import InputError
from tests.support.toy_data import read_kitchen_rows, write_rows

SENTENCE = 'She said, "the café\'s soup is cold."'


@pytest.fixture
def build_from_rows(toy_settings, tmp_path):
    def write_and_build(**rows_by_split):
        paths = {
            split: write_rows(tmp_path / f"{split}.csv", "text,word,sense", rows)
            for split, rows in rows_by_split.items()
        }
        return build_dataset(Settings(**toy_settings | paths))

    return write_and_build


def build_test_items(dataset):
    inventory = Inventory.from_dataset(dataset, dataset.get_rows("train"))
    return EvaluationItems.from_dataset(dataset, inventory, "test")


@pytest.mark.parametrize(
    "spelling",
    [
        SENTENCE.replace(" ", "\N{NO-BREAK SPACE}"),
        SENTENCE.replace(" ", "  "),
        SENTENCE.upper(),
        unicodedata.normalize("NFD", SENTENCE),
        "She said , `` the café 's soup is cold . ''",
        "She said, “the café’s soup is cold.”",
    ],
)
def test_a_repeat_of_a_training_sentence_is_skipped_however_it_is_spelt(build_from_rows, spelling):
    dataset = build_from_rows(
        train=[*read_kitchen_rows(), [SENTENCE, "soup", "soup"]],
        test=[[spelling, "soup", "soup"], ["Another soup.", "soup", "soup"]],
    )
    assert [dataset.texts[t] for t in dataset.spans[dataset.get_rows("test"), 0]] == [
        "Another soup."
    ]
    assert dataset.skipped_counts["test"] == {"sentence_in_another_split": 1}


def test_duplicate_rows_are_merged_and_counted(build_from_rows):
    rows = read_kitchen_rows()
    repeated = build_from_rows(train=rows + [[t.upper(), word, sense] for t, word, sense in rows])
    assert repeated.fingerprint == build_from_rows(train=rows).fingerprint
    assert sum(repeated.skipped_counts[s]["merged_duplicate"] for s in SPLITS) == len(rows)
    assert f"Duplicate rows merged: {len(rows)}" in repeated.format_summary()


def test_an_occurrence_with_two_senses_is_one_item_for_which_either_is_correct(build_from_rows):
    senses = "dish (food)", "dish (vessel)"
    dataset = build_from_rows(
        train=read_kitchen_rows() + [["Two stews.", "stew", s] for s in ("stew", "soup")],
        dev=[["One more apple.", "apple", "apple"]],
        test=[["What a dish!", "dish", sense] for sense in senses],
    )
    items = build_test_items(dataset)
    sense_ids = items.inventory.graph.id_by_name
    assert items.is_wsd_item.tolist() == [True]
    for sense in (*senses, "apple"):
        predictions = TaskPredictions(np.array([sense_ids[sense]]), None, None)
        assert compute_accuracy(items, predictions)[0].tolist() == [sense in senses]
    stew_counts = items.inventory.entry_matrix[[items.inventory.id_by_lemma["stew"]]]
    assert set(stew_counts.indices) == {sense_ids["stew"], sense_ids["soup"]}


def test_a_new_sense_in_the_plural_is_a_new_sense_item_of_its_lemma(build_from_rows):
    """In one table, a sense with a single example is held out."""
    rows = [[f"Pan number {n}.", "pan", "pan"] for n in range(20)]
    rows += [[f"{word} {n}.", word, word] for word in ("tea", "soup", "salt") for n in range(9)]
    dataset = build_from_rows(train=[*rows, ["The pans were new.", "pans", "vessel"]])
    inventory = Inventory.from_dataset(dataset, dataset.get_rows("train"))
    new_lemmas = [
        items.possible_lemmas[index]
        for items in (EvaluationItems.from_dataset(dataset, inventory, s) for s in SPLITS[1:])
        for index in np.flatnonzero(items.labels.is_new)
    ]
    assert new_lemmas == [("pan",)]


def test_a_sense_that_occurs_only_in_the_plural_gets_the_dictionary_form(build_from_rows):
    rows = [row for row in read_kitchen_rows() if row[1] != "knife"]
    dataset = build_from_rows(
        train=rows + [[f"{n} knives.", "knives", "utensil"] for n in range(9)]
    )
    assert "knife" in dataset.lemmas and "knives" not in dataset.lemmas


def test_a_test_file_of_training_sentences_is_refused(build_from_rows):
    rows = read_kitchen_rows()
    with pytest.raises(InputError, match=r"every sentence of .*test\.csv is also in train"):
        build_from_rows(train=rows, test=rows[:9])


def test_in_one_table_a_label_outside_the_root_keeps_its_row_in_its_document(
    toy_settings, tmp_path
):
    def list_test_rows(sense):
        rows = [[*row, f"d{n // 3 % 8}"] for n, row in enumerate(read_kitchen_rows())]
        rows += [[f"Soup {n}.", "soup", sense if n == 4 else "soup", f"d{n}"] for n in range(8)]
        path = write_rows(tmp_path / "own.csv", "text,word,sense,document", rows)
        dataset = build_dataset(Settings(**toy_settings | {"train": path, "root": "food"}))
        return {dataset.instance_ids[row] for row in dataset.get_rows("test", "test_unlabelled")}

    assert f"row{len(read_kitchen_rows()) + 5}" in list_test_rows("bowl") == list_test_rows("soup")
