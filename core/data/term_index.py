"""Lexical comparison of new terms with the names and definitions of an inventory's senses."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import regex
from scipy import sparse

from core.data.inventory import Inventory
from core.data.lemmatizer import MAX_CACHED_WORDS
from core.data.term_names import format_definition, format_name, normalize_name, split_qualifier
from core.utils.arrays import Array

MAX_NAME_WORDS = 10
POSITION_SCALE = 5
"""A name that a definition mentions after this many words counts half."""
MATCH_COLUMNS = ("is_in_name", "ends_name", "is_longest_suffix", "is_in_gloss", "gloss_position")
WORD_PATTERN = regex.compile(r"(?V1)\p{Han}|[[\p{L}\p{M}\p{N}]--\p{Han}]+")
"""Combining marks are part of a word. Each Han character is one, because they have no spaces."""
Words = tuple[str, ...]


@lru_cache(MAX_CACHED_WORDS)
def _lemmatize_word(word: str) -> str:
    import simplemma

    return simplemma.lemmatize(word, lang="en").lower()


def split_words(text: str) -> Words:
    return tuple(map(_lemmatize_word, WORD_PATTERN.findall(text.lower())))


def _move_qualifier(name: str) -> str:
    """`dog (working)` becomes `working dog`, so that the last word is the head."""
    return normalize_name(" ".join(reversed(split_qualifier(name)))).replace("_", " ")


class TermIndex:
    def __init__(self, inventory: Inventory) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        graph = inventory.graph
        self.names = [format_name(graph.get_label(sense)) for sense in range(len(graph))]
        self.definitions = list(map(format_definition, self.names, graph.glosses))
        self._senses_by_name: dict[Words, list[int]] = defaultdict(list)
        for lemma, sense, _ in inventory.entries.tolist():
            self._senses_by_name[split_words(inventory.lemmas[lemma])].append(sense)
        options = {"sublinear_tf": True, "dtype": np.float32}
        self._vectorizers = {
            "name_ngrams": TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), **options),
            "gloss_words": TfidfVectorizer(analyzer=split_words, **options),
            "name_coverage": TfidfVectorizer(analyzer=split_words, **options),
            "head_word": TfidfVectorizer(analyzer=lambda text: split_words(text)[-1:], **options),
        }
        texts = self._select_texts(self.names, self.definitions)
        self._matrices = {
            name: sparse.csr_array(vectorizer.fit_transform(texts[name]).T)
            for name, vectorizer in self._vectorizers.items()
        }
        self._matrices["name_coverage"] **= 2

    def _select_texts(self, names: list[str], definitions: list[str]) -> dict[str, list[str]]:
        phrases = list(map(_move_qualifier, names))
        return dict.fromkeys(self._vectorizers, phrases) | {"gloss_words": definitions}

    def compute_similarities(self, names: list[str], definitions: list[str]) -> dict[str, Array]:
        """Return each kind as [term, sense], from 0 to 1.

        `name_ngrams` and `gloss_words` are TF-IDF cosines of names and of definitions.
        `name_coverage` is the weighted share of the sense's name that the term's has.
        `head_word` is 1 if the two end in the same word.
        """
        texts = self._select_texts(names, definitions)
        rows = {name: v.transform(texts[name]) for name, v in self._vectorizers.items()}
        rows["name_coverage"] = rows["name_coverage"].sign()
        return {name: (rows[name] @ matrix).toarray() for name, matrix in self._matrices.items()}

    def match_names(self, term_name: str, definition: str) -> dict[int, list[float]]:
        """Return MATCH_COLUMNS of each sense that the term's name or gloss mentions."""
        name, words = split_words(_move_qualifier(term_name)), split_words(definition)
        matches: dict[int, list[float]] = defaultdict(lambda: [0.0] * len(MATCH_COLUMNS))
        longest_start = len(name)
        for start, end, sense in self._find_names(name):
            if end - start < len(name):
                longest_start = min(longest_start, start) if end == len(name) else longest_start
                is_suffix = end == len(name)
                matches[sense][:3] = 1, is_suffix, is_suffix and start == longest_start
        # The definition starts with the term's name, and often repeats it.
        name, is_own_name = split_words(term_name), np.zeros(len(words), bool)
        for start in range(len(words)):
            is_own_name[start : start + len(name)] |= words[start : start + len(name)] == name
        positions = np.cumsum(~is_own_name) - 1
        for start, end, sense in self._find_names(words):
            if not is_own_name[start:end].all() and not matches[sense][3]:
                matches[sense][3:] = 1, 1 / (1 + max(positions[start], 0) / POSITION_SCALE)
        return matches

    def _find_names(self, words: Words) -> Iterator[tuple[int, int, int]]:
        """Yield the start, the end and the sense of each occurrence, from left to right."""
        for start in range(len(words)):
            for end in range(start + 1, min(start + MAX_NAME_WORDS, len(words)) + 1):
                for sense in self._senses_by_name.get(words[start:end], ()):
                    yield start, end, sense


def get_term_index(inventory: Inventory) -> TermIndex:
    """It is derived from the inventory, so it is built on first use instead of being stored."""
    if "term_index" not in inventory.derived_values:
        inventory.derived_values["term_index"] = TermIndex(inventory)
    return inventory.derived_values["term_index"]
