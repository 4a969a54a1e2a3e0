"""They are slow because they download spaCy's pipeline."""

import numpy as np
import pytest

from core.data.inventory import Inventory
from core.prediction.sentences import read_sentences, split_blocks
from core.prediction.tagging import WordFinder
from core.predictor import Predictor
from core.utils.errors import InputError
from tests.support.processes import run_module
from tests.support.toy_data import create_taxonomy

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("user_cache")]
TEXT = "Cafe\u0301 staff  sliced the\r\napples with two knives.\r\n\r\nThey pepper the soup. " * 40


def find_words(lemmas, text):
    entries = np.array([(index, 0, 1) for index in range(len(lemmas))])
    finder = WordFinder(Inventory(create_taxonomy([[]]), lemmas, entries))
    batches = finder.find_batches(read_sentences(split_blocks(text)))
    return [(text[slice(*w.span)], *w.target.possible_lemmas) for words in batches for w in words]


def test_only_the_models_part_of_speech_is_tagged():
    assert find_words(["dog", "bear", "wolf", "tiger"], "They dog the bear") == [("bear", "bear")]
    verbs = ["bear", "eat", "take", "take_place", "speak"]
    assert find_words(verbs, "The bear ate when it took place.") == [
        ("ate", "eat"),
        ("took place", "take_place"),
    ]


def test_the_longest_inflected_phrase_is_taken():
    lemmas = ["engine", "fire", "fire_engine", "mouse", "street", "the_street"]
    assert find_words(lemmas, "Two Fire\nEngines chased mice down the street.") == [
        ("Fire\nEngines", "fire_engine"),
        ("mice", "mouse"),
        ("street", "street"),
    ]


def test_offsets_refer_to_the_input_whatever_the_block_size(kitchen_model, tmp_path, monkeypatch):
    model = Predictor(kitchen_model)
    expected = model.tag_text(TEXT)
    assert {p.word for p in expected} >= {"apples", "knives"} and "pepper" not in {
        p.word for p in expected
    }
    for p in expected:
        assert TEXT[p.start :].startswith(p.word) and TEXT[p.text_start :].startswith(p.text)
    (tmp_path / "text.txt").write_bytes(TEXT.encode("utf-8-sig"))
    monkeypatch.setattr("core.prediction.sentences.BLOCK_CHARACTERS", 150)
    actual = list(model.tag_file(tmp_path / "text.txt"))
    assert [(p.start, p.sense) for p in actual] == [(p.start, p.sense) for p in expected]
    lines = run_module("core.predict", kitchen_model, "--tag", tmp_path / "text.txt").stdout
    assert [int(line.split("\t")[0]) for line in lines.splitlines()] == [p.start for p in expected]
    assert model.tag_text("") == model.tag_text(" \n\n ") == []


def test_each_sentence_is_encoded_once(kitchen_model):
    model, token_counts = Predictor(kitchen_model), []
    model.model.network.encoder.register_forward_pre_hook(
        lambda _, arguments: token_counts.append(len(arguments[0].ids))
    )
    text = "He cut the apples with knives."
    assert len(model.tag_text(text)) == 2
    assert token_counts == [len(model.tokenizer.encode(text))]


def test_a_file_that_is_not_utf8_is_refused_before_any_output(kitchen_model, tmp_path):
    (tmp_path / "text.txt").write_bytes(b"An apple. " * 9000 + b"\xe9.")
    with pytest.raises(InputError, match="not UTF-8"):
        Predictor(kitchen_model).tag_file(tmp_path / "text.txt")


@pytest.mark.parametrize("block_size", [1 << 15, 70])
def test_pasted_text_gets_the_tags_of_the_clean_text(monkeypatch, block_size):
    monkeypatch.setattr("core.prediction.sentences.BLOCK_CHARACTERS", block_size)
    lemmas = ["bird", "cat", "dog", "elephant", "fish", "officer", "police", "police_officer"]
    text = (
        "Then the police—officers came with a dog— a big one. [The bird](birds.md) saw the "
        "dog.[1] It ate the **ﬁsh** in the cat-\nalog. The ele-\nphants fed the dog(s) a bird.\n\n"
    )
    assert find_words(lemmas, text * 3) == 3 * [
        ("police", "police"), ("officers", "officer"), ("dog", "dog"), ("bird", "bird"),
        ("dog", "dog"), ("ﬁsh", "fish"), ("ele-\nphants", "elephant"), ("dog", "dog"),
        ("bird", "bird"),
    ]  # fmt: skip


def test_a_dash_joins_only_the_words_of_a_hyphenated_lemma():
    lemmas = ["blood-brain_barrier", "fire_engine", "engine"]
    text = "The fire–engine passed the blood–brain barrier and a fire-engine."
    assert find_words(["lion", "sea_lion"], "We fed the sea-\nlion.") == [
        ("sea-\nlion", "sea_lion")
    ]
    assert [lemma for _, lemma in find_words(lemmas, text)] == ["engine", *lemmas[:2]]
