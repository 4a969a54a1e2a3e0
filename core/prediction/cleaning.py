"""Pasted text as plain prose, with each character's span in the original."""

import html
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import regex

from core.utils.arrays import Array

MAX_MARKUP_CHARACTERS = 500
PARAGRAPH_BREAK = "\n\n"
QUOTES = str.maketrans("‘’‚ʼ“”„«»‐−", '\'\'\'\'"""""--')
Replacement = str | Callable[[regex.Match[str]], str]


class CleanText(NamedTuple):
    text: str
    starts: Array
    ends: Array
    """Both are [character of `text`], and are offsets in the original."""

    def replace_matches(self, pattern: regex.Pattern[str], replacement: Replacement) -> "CleanText":
        """Each character of a replacement gets the span of the entire match."""
        texts, starts, ends, index = list[str](), list[Array](), list[Array](), 0
        for match in pattern.finditer(self.text):
            text = replacement if isinstance(replacement, str) else replacement(match)
            start, end = match.span()
            texts += self.text[index:start], text
            starts += self.starts[index:start], self.starts[start : start + 1].repeat(len(text))
            ends += self.ends[index:start], self.ends[end - 1 : end].repeat(len(text))
            index = end
        return CleanText(
            "".join(texts) + self.text[index:],
            np.concatenate([*starts, self.starts[index:]]),
            np.concatenate([*ends, self.ends[index:]]),
        )


def _normalize_grapheme(match: regex.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0]).translate(QUOTES)


def _replace_footnote(match: regex.Match[str]) -> str:
    return " " * match.string[match.end() : match.end() + 1].isalpha()


def _replace_hyphenation(match: regex.Match[str]) -> str:
    """The dictionary distinguishes `ele-` `phant` from `fire-` `engine` and from `pre- and`."""
    import simplemma

    def is_word(word: str) -> bool:
        return bool(simplemma.is_known(word.lower(), lang="en"))

    if "\n" not in match[0] and match["second"] in ("and", "or", "to"):
        return match[0]
    if is_word(match["first"] + match["second"]):
        return ""
    if match[0].count("\n") != 1:
        return match[0]
    return "-" if is_word(match["first"]) and is_word(match["second"]) else ""


_REPEAT = f"{{0,{MAX_MARKUP_CHARACTERS}}}+"
_LABEL, _TARGET = rf"[^\[\]]{_REPEAT}", rf"\((?:[^()\n]|\([^()\n]{{0,99}}\)){_REPEAT}\)"
_FOOTNOTE = r"\[(?:\d[\d,;\s–-]{0,30}|[a-z]|(?:\^|note )\w{1,30}|(?:\w{1,20} )needed|edit)\]"
_TAG = "(?:[abisu]|em|strong|span|code|sub|mark|small|img|[ou]l|tr|table|blockquote)"
_RULES: list[tuple[str, Replacement]] = [
    # Characters. A superscript after a word or punctuation marks a footnote.
    (r"&#?\w{1,30};", lambda match: html.unescape(match[0])),
    (r"\r\n?|[\x0b\x0c\x85\u2028]", "\n"),
    (r"\u2029", PARAGRAPH_BREAK),
    (r"\u00ad\s*\n\s*|[[\p{Default_Ignorable_Code_Point}\p{Cc}\ufffe]--\s]+|[†‡™®]", ""),
    (r"(?<=\p{L}{3}|\p{P})[⁰¹²³⁴-⁹]+", ""),
    (r"(?:\p{ASCII}(?=\p{M})|\P{ASCII})\p{M}{0,30}", _normalize_grapheme),
    # Markdown's blocks: quotations, then fences, rules and link definitions, headings and items.
    (r"^(?:[ \t]{0,3}>)+", ""),
    (r"^[ \t]*+(?:(?:```|~~~)[`~\w ]*+|[-=*_:| ]{3,}+|\[[^^\]\n][^\]\n]*+\]: \S+)$", "\n"),
    (r"(?<=^[ \t]{0,3}#{1,6} .{1,200})\n", PARAGRAPH_BREAK),
    (r"^[ \t]*+(?:#{1,6}|[-*+]|\d{1,3}[.)])[ \t]+(?:\[[ x]\] )?|[|•◦▪●]", PARAGRAPH_BREAK),
    # Inline markup: tags, escapes, footnotes, links, emphasis.
    (r"(?i)</?(?:p|li|td|th|div|h\d)\b[^<>\n]{0,200}>", PARAGRAPH_BREAK),
    (r"(?i)<br ?/?>", "\n"),
    (rf"(?i)<sup\b.{{0,200}}?</sup>|</?{_TAG}(?: [a-z-]+=[^<>\n]{_REPEAT})?>|\\(?=\p{{P}}|\n)", ""),
    (rf"(?<!\p{{L}}{{2}}\]) ?(?:\[{_FOOTNOTE}\]|{_FOOTNOTE})(?:{_TARGET})?", _replace_footnote),
    (rf"!?\[(?={_LABEL}\][(\[])|\](?:{_TARGET}|\[{_LABEL}\])|\[\[|\]\]", ""),
    (r"[*`]+|~~|(?<![\p{L}\p{N}_])_+|(?<!_)_++(?![\p{L}\p{N}])", ""),
    (r"(?<=\p{Ll}{3}[.,;][\"')]?)\d{1,3}(?=\s|\Z)", ""),
    # Hyphens and dashes. Only one between two words stays attached to them.
    (r"[-¬](?<=(?P<first>\p{L}{1,30}).)\s++(?=(?P<second>\p{L}{1,30}))", _replace_hyphenation),
    (r" ?(?:[—―]|--)[—―-]* ?", " -- "),
    (r"(?<=\p{L})[-–](?![\p{L}\p{N}])|(?<![\p{L}\p{N})])[-–](?=\p{L})", " - "),
]
RULES = [(regex.compile(pattern, regex.V1 | regex.MULTILINE), new) for pattern, new in _RULES]


def clean_text(text: str) -> CleanText:
    """Normalise characters, and remove markup, footnote markers and line-end hyphenation."""
    clean = CleanText(text, np.arange(len(text)), np.arange(len(text)) + 1)
    for pattern, replacement in RULES:
        clean = clean.replace_matches(pattern, replacement)
    return clean
