"""Finding a word in a sentence, whether it is inflected or a multi-word expression."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from core.data.lemmatizer import list_base_forms, normalize_word
from core.utils.errors import InputError
from core.utils.text import ASCII_PUNCTUATION, to_nfc

# Scripts that do not separate words with spaces.
UNSPACED_SCRIPTS = (
    "CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR",
    "TIBETAN", "IDEOGRAPHIC",
)  # fmt: skip


def locate_word(text: str, word: str, start: int | None) -> tuple[str, int, int]:
    """Return the text in NFC and the word's span in it. `start` is an offset in the raw text."""
    raw_text, text, lemma = text, to_nfc(text), normalize_word(word)
    if not lemma:
        raise InputError("the word is empty.")
    # Lower-casing one character at a time preserves the offsets.
    folded_text = text.lower()
    if not text.isascii():
        folded_text = "".join(c.lower()[0] for c in text).translate(ASCII_PUNCTUATION)
    lemma = lemma.replace("i\u0307", "i").translate(ASCII_PUNCTUATION)
    exact_spans = _find_spans(folded_text, [lemma])

    def find_inflected_spans() -> list[tuple[int, int]]:
        return _find_spans(folded_text, _list_inflections(folded_text, lemma))

    spans = exact_spans or find_inflected_spans()
    if start is not None:
        for offset in (len(to_nfc(raw_text[:start])), start):
            # With an explicit `start`, the word may be part of a compound.
            end = (
                dict(exact_spans).get(offset)
                or dict(find_inflected_spans()).get(offset)
                or dict(_find_spans(folded_text, [lemma], whole_word=False)).get(offset)
            )
            if end:
                return text, offset, end
    elif len(spans) == 1:
        return text, *spans[0]
    offsets = " or ".join(str(span[0]) for span in spans[:10])
    if not spans:
        raise InputError(
            f"{word!r} is not in the sentence. Write it as it appears there; if it is part of a "
            "longer word, give `start`, the zero-based offset of its first character."
        )
    if start is None:
        raise InputError(
            f"{word!r} is in the sentence {len(spans)} times. Select one with `start`: {offsets}."
        )
    raise InputError(f"{word!r} does not begin at character {start}. `start` can be {offsets}.")


def _list_inflections(text: str, lemma: str) -> set[str]:
    """Return `lemma` with one of its words replaced by an inflection that occurs in `text`."""
    forms_by_base = defaultdict(list)
    for form in set(re.findall(r"[^\W_]+", text)):
        for base in list_base_forms(form):
            forms_by_base[base].append(form)
    return {
        lemma[: word.start()] + form + lemma[word.end() :]
        for word in re.finditer(r"[^\W_]+", lemma)
        for form in forms_by_base[word[0]]
    }


def _find_spans(text: str, forms: Iterable[str], whole_word: bool = True) -> list[tuple[int, int]]:
    end_by_start: dict[int, int] = {}
    for form in sorted(forms, key=len):
        first, *rest = form.split("_")
        start = text.find(first)
        while start >= 0:
            rest_pattern = re.compile("".join(r"[\s_-]+" + re.escape(word) for word in rest))
            if match := rest_pattern.match(text, start + len(first)):
                end = match.end()
                if not whole_word or (_is_boundary(text, start) and _is_boundary(text, end)):
                    end_by_start[start] = end
            start = text.find(first, start + 1)
    return sorted(end_by_start.items())


def _is_boundary(text: str, offset: int) -> bool:
    """Return whether a word can begin or end at `offset`."""
    return offset in (0, len(text)) or not all(
        (c.isalnum() or unicodedata.category(c).startswith("M"))
        and not unicodedata.name(c, "").startswith(UNSPACED_SCRIPTS)
        for c in text[offset - 1 : offset + 1]
    )
