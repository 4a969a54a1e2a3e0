"""The English lemmatiser that data sets and exported models share."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache

from core.utils.text import to_nfc

MAX_CACHED_WORDS = 1 << 18
UNIVERSAL_TAGS = {"n": ("NOUN",), "v": ("VERB",), None: ("NOUN", "VERB")}
"""By part of speech. A user's taxonomy has none, so its words may be nouns or verbs."""


def normalize_word(word: str) -> str:
    """Return the word in lower case, with underscores between its parts."""
    return "_".join(to_nfc(word).lower().replace("_", " ").split())


@lru_cache(MAX_CACHED_WORDS)
def list_base_forms(form: str, pos: str | None = None) -> tuple[str, ...]:
    """Return the other lemmas that `form` can be an inflection of.

    Any one word of a phrase may be inflected, as in `took_place` and `fire-engines`.
    """
    bases = (
        form[: word.start()] + base + form[word.end() :]
        for word in re.finditer(r"[^_-]+", form)
        for base in _list_word_bases(word[0], pos)
    )
    return tuple(base for base in dict.fromkeys(bases) if base != form)


@lru_cache(MAX_CACHED_WORDS)
def get_dictionary_form(form: str, pos: str | None) -> str:
    """Return `knife` for `knives`, but `glasses` for `glasses`, which can be a lemma itself."""
    prefix, separator, word = form.rpartition("_")
    readings, bases = _look_up_word(word, pos)
    is_lemma = not bases or any(word in lemmas for lemmas in readings.values())
    return form if is_lemma else prefix + separator + bases[0]


def _look_up_word(word: str, pos: str | None) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """Return the dictionary's lemmas of `word` by universal tag, and those that match `pos`."""
    import lemminflect

    readings = lemminflect.getAllLemmas(word)
    return readings, [base for tag in UNIVERSAL_TAGS[pos] for base in readings.get(tag, ())]


@lru_cache(MAX_CACHED_WORDS)
def _list_word_bases(word: str, pos: str | None) -> tuple[str, ...]:
    """LemmInflect's dictionary lists every reading (`leaves`: leaf, leave), but has gaps.

    Its model guesses the regular forms that it lacks, and simplemma knows rare irregular ones.
    """
    import lemminflect

    tags, (readings, bases) = UNIVERSAL_TAGS[pos], _look_up_word(word, pos)
    if bases:
        return tuple(bases)
    if not readings:
        import simplemma

        bases.append(simplemma.lemmatize(word, lang="en").lower())
    bases += (base for tag in tags for base in lemminflect.getAllLemmasOOV(word, tag).get(tag, ()))
    return tuple(filter(None, bases))


@dataclass(frozen=True)
class Lemmatizer:
    known_lemmas: Container[str]
    pos: str | None

    def list_lemmas(self, word: str, is_lemma: bool = False) -> tuple[str, ...]:
        """Return the known lemmas that `word` can be a form of, or else `word` itself.

        `word` must come from `normalize_word`. With `is_lemma`, it is taken as it is.
        """
        forms = [] if is_lemma else [word, *list_base_forms(word, self.pos)]
        return tuple(form for form in forms if form in self.known_lemmas) or (word,)
