import pytest

from core.data.lemmatizer import Lemmatizer

KNOWN_LEMMAS = {
    "knife", "pan", "glass", "glasses", "man", "men", "year", "years", "leaf", "ox", "yurt",
    "fire_engine", "take_place", "build", "see", "saw", "dog",
}  # fmt: skip


@pytest.mark.parametrize(
    ("word", "pos", "expected"),
    [
        ("knives", None, ("knife",)),
        ("pans", None, ("pan",)),
        ("pans", "n", ("pan",)),
        ("panes", "n", ("panes",)),
        ("panes", None, ("panes",)),
        ("glasses", None, ("glasses", "glass")),
        ("men", "n", ("men", "man")),
        ("years", "n", ("years", "year")),
        ("glass", None, ("glass",)),
        ("leaves", None, ("leaf",)),
        ("oxen", None, ("ox",)),
        ("yurts", None, ("yurt",)),
        ("dog's", "n", ("dog",)),
        ("fire_engines", "n", ("fire_engine",)),
        ("took_place", "v", ("take_place",)),
        ("building", "n", ("building",)),
        ("saw", "n", ("saw",)),
        ("saw", "v", ("saw", "see")),
    ],
)
def test_a_form_has_every_known_lemma_that_it_can_be_an_inflection_of(word, pos, expected):
    assert Lemmatizer(KNOWN_LEMMAS, pos).list_lemmas(word) == expected


def test_a_given_lemma_is_not_lemmatised():
    assert Lemmatizer(KNOWN_LEMMAS, None).list_lemmas("glasses", is_lemma=True) == ("glasses",)
