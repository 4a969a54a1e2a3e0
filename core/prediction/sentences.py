"""Streaming English text as sentences of tokens with parts of speech, by spaCy."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from core.data.downloads import TAGGER_NAME, fetch_tagger
from core.utils.errors import InputError
from core.utils.text import ASCII_PUNCTUATION, to_nfc

BLOCK_CHARACTERS = 1 << 15
"""Text is read in blocks of this size. A longer sentence is split."""
PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n")


class Sentence(NamedTuple):
    text: str
    """As it is in the input."""
    start: int
    tokens: Any
    """A spaCy Span, in NFC, with ASCII punctuation and single spaces."""
    spans: list[tuple[int, int]]
    """Each token's offsets in the input."""


@cache
def load_pipeline() -> Any:
    import spacy

    source = TAGGER_NAME if find_spec(TAGGER_NAME) else fetch_tagger()
    pipeline = spacy.load(source, exclude=["parser", "ner", "lemmatizer"])
    pipeline.enable_pipe("senter")
    return pipeline


def split_blocks(text: str) -> Iterator[str]:
    return (text[i : i + BLOCK_CHARACTERS] for i in range(0, len(text), BLOCK_CHARACTERS))


def read_blocks(path: Path) -> Iterator[str]:
    """Line endings are kept, so that offsets count the file's own characters."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from iter(lambda: file.read(BLOCK_CHARACTERS), "")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8. Save the file as UTF-8.") from None


def read_sentences(blocks: Iterable[str]) -> Iterator[Sentence]:
    """A block's last sentence may be incomplete, so it is parsed again with the next block."""
    text, offset, pending = "", 0, list[Sentence]()
    for block in blocks:
        text += block
        sentences = _parse_text(text, offset)
        pending = [s for s in sentences[-1:] if offset + len(text) - s.start < BLOCK_CHARACTERS]
        yield from sentences[: len(sentences) - len(pending)]
        consumed = pending[0].start - offset if pending else len(text)
        text, offset = text[consumed:], offset + consumed
    yield from pending


def _parse_text(text: str, offset: int) -> list[Sentence]:
    """Whitespace tokens are removed first, so that line wrapping changes no tag."""
    from spacy.tokens import Doc

    pipeline, paragraphs = load_pipeline(), []
    folded = text.translate(ASCII_PUNCTUATION)
    starts = [0, *(match.end() for match in PARAGRAPH_BREAK.finditer(text))]
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        tokens = [token for token in pipeline.tokenizer(folded[start:end]) if not token.is_space]
        spans = [(offset + start + t.idx, offset + start + t.idx + len(t)) for t in tokens]
        spaces = [folded[i - offset : i - offset + 1].isspace() for _, i in spans]
        if tokens:
            paragraphs.append(
                (Doc(pipeline.vocab, [to_nfc(t.text) for t in tokens], spaces), spans)
            )
    return [
        Sentence(
            text[token_spans[0][0] - offset : token_spans[-1][1] - offset],
            token_spans[0][0],
            sentence,
            token_spans,
        )
        for document, spans in pipeline.pipe(paragraphs, as_tuples=True)
        for sentence in document.sents
        for token_spans in [spans[sentence.start : sentence.end]]
    ]
