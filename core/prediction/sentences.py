"""Streaming English text as sentences of tokens with parts of speech, by spaCy."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from core.data.downloads import TAGGER_NAME, fetch_tagger
from core.prediction.cleaning import MAX_MARKUP_CHARACTERS, clean_text
from core.utils.errors import InputError

BLOCK_CHARACTERS = 1 << 15
"""Text is read in blocks of this size. A longer sentence is split."""
PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n")
INFIX = r'[][(){}";?!]'
"""spaCy splits these off only at the ends of a word."""


class Sentence(NamedTuple):
    text: str
    """As it is in the input."""
    start: int
    tokens: Any
    """A spaCy Span of the clean text, with single spaces."""
    spans: list[tuple[int, int]]
    """Each token's offsets in the input."""


@cache
def load_pipeline() -> Any:
    import spacy

    source = TAGGER_NAME if find_spec(TAGGER_NAME) else fetch_tagger()
    pipeline: Any = spacy.load(source, exclude=["parser", "ner", "lemmatizer"])
    pipeline.enable_pipe("senter")
    infixes = spacy.util.compile_infix_regex([*(pipeline.Defaults.infixes or ()), INFIX])
    pipeline.tokenizer.infix_finditer = infixes.finditer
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
    text, offset, next_start, pending = "", 0, 0, list[Sentence]()
    for block in blocks:
        text += block
        sentences, end = _parse_text(text, offset, next_start), offset + len(text)
        pending = [s for s in sentences[-1:] if end - s.start < BLOCK_CHARACTERS]
        yield from sentences[: len(sentences) - len(pending)]
        next_start = pending[0].start if pending else end
        consumed = max(next_start - offset - MAX_MARKUP_CHARACTERS, 0)  # Markup may open earlier.
        text, offset = text[consumed:], offset + consumed
    yield from pending


def _parse_text(text: str, offset: int, min_start: int) -> list[Sentence]:
    """`text` is at `offset` in the input, and is parsed from the input's offset `min_start`.

    Whitespace tokens are removed first, so that line wrapping changes no tag.
    """
    from spacy.tokens import Doc

    pipeline, paragraphs, clean = load_pipeline(), [], clean_text(text)
    input_starts, input_ends = (clean.starts + offset).tolist(), (clean.ends + offset).tolist()
    first = bisect_left(input_starts, min_start)
    starts = [first, *(match.end() for match in PARAGRAPH_BREAK.finditer(clean.text, first))]
    for start, end in pairwise([*starts, len(clean.text)]):
        tokens = [t for t in pipeline.tokenizer(clean.text[start:end]) if not t.is_space]
        bounds = [(start + t.idx, start + t.idx + len(t)) for t in tokens]
        spans = [(input_starts[i], input_ends[j - 1]) for i, j in bounds]
        spaces = [clean.text[j : j + 1].isspace() for _, j in bounds]
        if tokens:
            paragraphs.append((Doc(pipeline.vocab, [t.text for t in tokens], spaces), spans))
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
