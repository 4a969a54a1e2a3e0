"""Finding the words that a model covers in plain text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from core.data.inventory import Inventory
from core.data.lemmatizer import Lemmatizer, normalize_word
from core.prediction.results import Prediction
from core.prediction.sentences import Sentence
from core.prediction.targets import BATCH_SIZE, Target

MAX_PHRASE_TOKENS = 8
NOUN_TAGS = {"NOUN", "PROPN"}
FUNCTION_TAGS = {"DET", "PRON", "ADP", "AUX", "CCONJ", "SCONJ", "PART", "PUNCT"}
"""No noun phrase starts with one, although WordNet lists `the street` and `a level`."""
POS_SAMPLE_SIZE = 1000
HYPHEN, LINE_END_HYPHEN = re.compile(r"\b-\b"), re.compile(r"\b-[\r\n]\s*\b")


class TaggedWord(NamedTuple):
    target: Target
    sentence: Sentence
    span: tuple[int, int]
    """In the input."""

    def restore_offsets(self, prediction: Prediction) -> Prediction:
        """The model's input is a normalised sentence. The result refers to the original."""
        text, text_start, (start, end) = self.sentence.text, self.sentence.start, self.span
        word = text[start - text_start : end - text_start]
        return replace(prediction, text=text, text_start=text_start, start=start, word=word)


class WordFinder:
    def __init__(self, inventory: Inventory) -> None:
        self.pos = inventory.graph.get_pos(0) or _infer_pos(inventory.lemmas)
        self.lemmatizer = Lemmatizer(inventory.id_by_lemma, self.pos)

    def find_batches(self, sentences: Iterable[Sentence]) -> Iterator[list[TaggedWord]]:
        """No batch splits a sentence, so each is encoded once."""
        batch: list[TaggedWord] = []
        for sentence in sentences:
            batch += self._find_words(sentence)
            if len(batch) >= BATCH_SIZE:
                yield batch
                batch = []
        if batch:
            yield batch

    def _find_words(self, sentence: Sentence) -> Iterator[TaggedWord]:
        """Take the longest covered phrase at each token, from left to right."""
        tokens, text = list(sentence.tokens), sentence.tokens.text
        tags, offsets = [t.pos_ for t in tokens], [t.idx - tokens[0].idx for t in tokens]
        next_token = 0
        for first in range(len(tokens)):
            if first < next_token:
                continue
            for last in reversed(range(first, min(first + MAX_PHRASE_TOKENS, len(tokens)))):
                if not self._has_pos(tags[first], tags[last]):
                    continue
                start, end = offsets[first], offsets[last] + len(tokens[last])
                span = sentence.spans[first][0], sentence.spans[last][1]
                original = sentence.text[span[0] - sentence.start : span[1] - sentence.start]
                if lemmas := self._list_known_lemmas(text[start:end], original):
                    target = Target(text, start, end, lemmas, f"character {span[0]}", "text")
                    yield TaggedWord(target, sentence, span)
                    next_token = last + 1
                    break

    def _has_pos(self, first_tag: str, last_tag: str) -> bool:
        if self.pos == "v":
            return first_tag == "VERB"
        is_postmodified = first_tag in NOUN_TAGS and last_tag in ("ADJ", "NUM")
        return is_postmodified or (last_tag in NOUN_TAGS and first_tag not in FUNCTION_TAGS)

    def _list_known_lemmas(self, phrase: str, original: str) -> tuple[str, ...]:
        """A hyphen may stand for a lemma's space, and an en dash only for its hyphen."""
        spellings = [phrase, phrase.replace("–", "-"), HYPHEN.sub(" ", phrase)]
        spellings.append(LINE_END_HYPHEN.sub(" ", original))  # `sea-` `lion` may be two words.
        for form in map(normalize_word, dict.fromkeys(spellings)):
            if (lemmas := self.lemmatizer.list_lemmas(form))[0] in self.lemmatizer.known_lemmas:
                return lemmas
        return ()


def _infer_pos(lemmas: list[str]) -> str:
    """A user's taxonomy is of verbs if the dictionary has more of its lemmas as verbs."""
    import lemminflect

    sample = lemmas[:: len(lemmas) // POS_SAMPLE_SIZE + 1]
    counts = Counter(tag for lemma in sample for tag in lemminflect.getAllLemmas(lemma))
    return "v" if counts["VERB"] > counts["NOUN"] else "n"
