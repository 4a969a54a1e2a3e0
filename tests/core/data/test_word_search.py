import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.word_search import locate_word
from core.utils.errors import InputError
from tests.support.tables import FUZZED_TEXT


@pytest.mark.parametrize(
    ("text", "word", "start", "expected"),
    [
        ("Two Banks closed.", "bank", None, "Banks"),
        ("The banker left the bank.", "bank", None, "bank"),
        ("It took  place.", "take place", None, "took  place"),
        ("Fire-engines and mice", "fire_engine", None, "Fire-engines"),
        ("Fire-engines and mice", "mouse", None, "mice"),
        ("It took place.", "take place", None, "took place"),
        ("Knives and panes", "knife", None, "Knives"),
        ("A pan, the panes, two pans", "pan", 22, "pans"),
        ("Bank on a bank", "bank", 10, "bank"),
        ("Die Flussbank", "bank", 9, "bank"),
        ("At six o’clock.", "o'clock", None, "o’clock"),
        ("At six o'clock.", "o’clock", None, "o'clock"),
        ("川の土手を歩いた。", "土手", None, "土手"),
    ],
)
def test_a_word_is_located(text, word, start, expected):
    text, start, end = locate_word(text, word, start)
    assert text[start:end] == expected


def test_a_longer_word_is_not_taken_for_an_inflection():
    with pytest.raises(InputError, match="not in the sentence"):
        locate_word("Rain ran down the window panes.", "pan", None)


@given(FUZZED_TEXT, FUZZED_TEXT, FUZZED_TEXT, st.none() | st.integers(-2, 9))
def test_fuzzed_words_are_located_or_refused(before, word, after, start):
    with contextlib.suppress(InputError):
        text, start, end = locate_word(before + word + after, word, start)
        assert 0 <= start < end <= len(text)
