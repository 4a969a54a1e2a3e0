"""A term's name as a taxonomy spells it, and the words that it stands for."""

import re

import regex

from core.data.lemmatizer import normalize_word

QUALIFIED_NAME = re.compile(r"(.*[^\s_])[\s_]\(([^()]*)\)", re.DOTALL)
"""Such as `pepper (spice)`."""
WORD_BOUNDARY = regex.compile(r"(?<=\p{Ll}{2}|\p{Ll}\p{Lu}\p{Ll})(?=\p{Lu})")
"""`SheepDog` has one. `mRNA` and `McDonald` have none."""
POSSIBLE_WORD_BOUNDARY = regex.compile(r"(?<=\w)(?=\p{Lu}\p{Ll}{2})|(?<=\w)-(?=\w)")
"""`DNAPolymerase` and `sheep-dog` have one, but so has `ATPase`."""


def format_name(name: str) -> str:
    """Return it with spaces between its words."""
    base, separator, rest = name.partition(" (")
    words = base if " " in base else WORD_BOUNDARY.sub(" ", base)
    return (words + separator + rest).replace("_", " ")


def list_spellings(name: str) -> list[str]:
    """Return the forms that text may have. The first is the most likely."""
    if re.search("[ _]", name.partition(" (")[0]):
        return [name]
    words = format_name(name)
    return [*dict.fromkeys([words, POSSIBLE_WORD_BOUNDARY.sub(" ", words), name])]


def normalize_name(name: str) -> str:
    """Two names are the same term only if these keys are equal."""
    return normalize_word(format_name(name))


def split_qualifier(name: str) -> tuple[str, str]:
    match = QUALIFIED_NAME.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def get_term_lemma(name: str) -> str:
    """Text omits a qualifier, so `pepper (spice)` has the lemma `pepper`."""
    return normalize_word(split_qualifier(name)[0])


def format_definition(name: str, gloss: str) -> str:
    name = name.replace("_", " ")
    return f"{name}: {gloss}" if gloss else name
