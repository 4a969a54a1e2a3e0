"""A labelled occurrence of a word, which every reader returns, and the reader of users' tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.data.lemmatizer import normalize_word
from core.data.tables import Row, read_table
from core.data.word_search import locate_word
from core.utils.arrays import Array
from core.utils.errors import InputError
from core.utils.text import to_nfc


class Example(NamedTuple):
    id: str
    location: str
    """For error messages: the file, and the line or id."""
    document: str
    text: str
    start: int
    end: int
    lemma: str
    labels: list[str]
    word_form: str = ""
    """The word to lemmatise, if the source gives no lemma."""
    pos: str = ""
    """The first letter of its part of speech, if the source gives one."""
    position: int = 0
    """Its index in the source."""
    other_senses: tuple[int, ...] = ()
    """Further gold senses, from other rows of a table."""
    duplicate_count: int = 0
    """How many other rows of a table were merged into it."""


def get_document_ids(names: list[str]) -> Array:
    """Number the documents in order of first occurrence. An empty name gets -1."""
    id_by_name = {name: index for index, name in enumerate(dict.fromkeys(["", *names]), -1)}
    return np.array([id_by_name[name] for name in names], int)


def join_words(words: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """Return a tokenised sentence as text, with each word's span."""
    words = [to_nfc(word).replace("_", " ") for word in words]
    spans, start = [], 0
    for word in words:
        spans.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(words), spans


def locate_row_word(row: Row) -> tuple[str, int, int]:
    """Return the sentence of a row with `text`, `word` and optionally `start`, and the span."""
    row.require_cell("text")
    word, start_cell = row.require_cell("word"), row.get_cell("start")
    digits, _, decimals = start_cell.replace(",", ".").partition(".")
    if start_cell and (
        not digits.isdecimal() or len(digits) > 9 or decimals not in ("", "0", "00")
    ):
        raise InputError(
            f"{row.location}: `start` must be a non-negative integer, not {start_cell!r}."
        )
    try:
        text, start, end = locate_word(row.cells["text"], word, int(digits) if start_cell else None)
    except InputError as error:
        raise InputError(f"{row.location}: {error}") from None
    indent = len(text) - len(text.lstrip())
    return text.strip(), start - indent, end - indent


def read_examples(path: Path) -> list[Example]:
    examples = []
    rows = read_table(path, ("text", "word", "sense"), ("lemma", "start", "document"))
    for number, row in enumerate(rows, 1):
        lemma = normalize_word(row.get_cell("lemma"))
        word_form = "" if lemma else normalize_word(row.get_cell("word"))
        examples.append(
            Example(
                f"row{number}",
                row.location,
                to_nfc(row.get_cell("document")),
                *locate_row_word(row),
                lemma or word_form,
                [to_nfc(row.require_cell("sense"))],
                word_form,
            )
        )
    return examples
