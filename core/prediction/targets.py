"""What a prediction is made for: a word in a sentence, or a term with its definition."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from core.data.examples import locate_row_word
from core.data.lemmatizer import normalize_word
from core.data.tables import Row
from core.data.term_names import format_definition, format_name
from core.inference.model import SenseModel
from core.utils.errors import InputError
from core.utils.text import to_nfc

BATCH_SIZE = 1024
REQUIRED_COLUMNS = ("word",)
GLOSS_COLUMNS = ("gloss", "definition")


class Target(NamedTuple):
    text: str
    start: int
    end: int
    possible_lemmas: tuple[str, ...]
    location: str
    """For error messages."""
    document: str = ""
    is_term: bool = False
    """Whether `text` is `word: gloss`."""


def create_term_target(model: SenseModel, word: str, gloss: str, location: str) -> Target:
    word, gloss = to_nfc(word).strip(), to_nfc(gloss).strip()
    if not (lemma := model.inventory.lemmatize_term(word)):
        raise InputError(f"{location}: the word is empty.")
    name = format_name(word)
    return Target(format_definition(name, gloss), 0, len(name), (lemma,), location, is_term=True)


def get_gloss(row: Row) -> str:
    return to_nfc(next(filter(None, map(row.get_cell, GLOSS_COLUMNS)), ""))


def list_optional_columns(model: SenseModel) -> tuple[str, ...]:
    return ("text", "start", "lemma", *GLOSS_COLUMNS) + (
        "document",
    ) * model.settings.uses_documents


def parse_row(model: SenseModel, row: Row) -> Target:
    """A row without a sentence is a term. Only a model of terms needs no `gloss` column for it."""
    gloss, has_gloss_column = get_gloss(row), not row.cells.keys().isdisjoint(GLOSS_COLUMNS)
    is_term = (
        gloss or model.inventory.kind == "terms" or (has_gloss_column and "text" not in row.cells)
    )
    if is_term and not row.get_cell("text"):
        return create_term_target(model, row.require_cell("word"), gloss, row.location)
    span, lemma = locate_row_word(row), normalize_word(row.get_cell("lemma"))
    word = lemma or normalize_word(row.get_cell("word"))
    lemmas = model.lemmatizer.list_lemmas(word, is_lemma=bool(lemma))
    return Target(*span, lemmas, row.location, to_nfc(row.get_cell("document")))


def batch_targets(
    read_targets: Callable[[], Iterator[Target]], uses_documents: bool
) -> Iterator[list[Target]]:
    """An eager first pass finds each document's last row, so that no batch splits one."""
    last_rows = {target.document: row for row, target in enumerate(read_targets())}

    def generate_batches() -> Iterator[list[Target]]:
        batch, min_end_row = [], 0
        for row, target in enumerate(read_targets()):
            batch.append(target)
            if target.document and uses_documents:
                min_end_row = max(min_end_row, last_rows[target.document])
            if len(batch) >= BATCH_SIZE and row >= min_end_row:
                yield batch
                batch = []
        if batch:
            yield batch

    return generate_batches()
