"""Holding out dev and test from a corpus, with no sentence in two splits."""

import unicodedata
from collections import Counter, defaultdict

from core.data.examples import Example
from core.utils.hashing import hash_values
from core.utils.text import ASCII_PUNCTUATION, normalize_sentence

FOLD_COUNT = 8
"""Dev and test each take one document, or sentence, in this many."""
TEST_FOLD = 4
SENSES_PER_HELD_OUT_SENSE = 15


def split_user_corpus(
    examples: list[Example], senses: list[int], held_out_splits: list[str], dev_fold: int
) -> tuple[list[str], dict[str, str]]:
    """Return each example's split, and that of each group: document or, if too few, sentence.

    Entire senses are held out as well, so that the new-sense and hypernym tasks have items.
    """
    texts = _select_representative_texts([example.text for example in examples])
    groups = [e.document or hash_values(text) for e, text in zip(examples, texts, strict=True)]
    if len(set(groups)) < FOLD_COUNT:
        groups = list(map(hash_values, texts))
    rows = [*zip(texts, (example.lemma for example in examples), senses, strict=True)]

    def assign_groups(fold: int) -> dict[str, str]:
        return dict(zip(groups, assign_round_robin(groups, held_out_splits, fold), strict=True))

    group_by_text = {text: group for group, text in sorted(zip(groups, texts, strict=True))[::-1]}
    split_by_group = assign_groups(0)
    split_by_text = {text: split_by_group[group] for text, group in group_by_text.items()}
    _SenseHoldout(split_by_text, rows).fill_splits(held_out_splits)
    if dev_fold and "dev" in held_out_splits:  # Test is always fold 0's. The rest is split anew.
        split_by_group = assign_groups(dev_fold)
        rows = [row for row in rows if split_by_text[row[0]] != "test"]
        for text, _, _ in rows:
            split_by_text[text] = "dev" if split_by_group[group_by_text[text]] == "dev" else "train"
        _SenseHoldout(split_by_text, rows, dev_fold).fill_splits(["dev"])
    return [split_by_text[text] for text in texts], split_by_group


def assign_round_robin(groups: list[str], held_out_splits: list[str], dev_fold: int) -> list[str]:
    """Return each element's split. Round-robin in name order spreads SemCor's genres evenly."""
    fold_by_split = {"dev": dev_fold + (dev_fold >= TEST_FOLD), "test": TEST_FOLD}
    split_by_fold = {fold_by_split[split]: split for split in held_out_splits}
    folds = {group: index % FOLD_COUNT for index, group in enumerate(sorted(set(groups)))}
    return [split_by_fold.get(folds[group], "train") for group in groups]


def _select_representative_texts(texts: list[str]) -> list[str]:
    """Replace all spellings of a sentence by one, with ASCII punctuation and single spaces."""
    keys, spellings = list(map(normalize_sentence, texts)), defaultdict(list)
    for key, text in zip(keys, texts, strict=True):
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).translate(ASCII_PUNCTUATION)
        spellings[key].append(" ".join(text.split()))
    representatives = {key: min(own_spellings) for key, own_spellings in spellings.items()}
    return [representatives[key] for key in keys]


class _SenseHoldout:
    """Moves sentences from train to a held-out split, by updating `split_by_text`."""

    def __init__(
        self, split_by_text: dict[str, str], rows: list[tuple[str, str, int]], fold: int = 0
    ) -> None:
        """Each row has a text, a lemma and a sense."""
        self.split_by_text = split_by_text
        self.moved_texts: set[str] = set()
        self.texts_by_sense: dict[int, set[str]] = defaultdict(set)
        self.senses_by_text: dict[str, set[int]] = defaultdict(set)
        self.lemmas_by_sense: dict[int, set[str]] = defaultdict(set)
        for text, lemma, sense in rows:
            self.texts_by_sense[sense].add(text)
            self.senses_by_text[text].add(sense)
            self.lemmas_by_sense[sense].add(lemma)
        self.text_counts: Counter[tuple[int, str]] = Counter()
        """By sense and split."""
        self.training_sense_counts: Counter[str] = Counter()
        """By lemma."""
        for text in self.senses_by_text:
            self._count_text(text, +1)
        # Rarest first, because holding those out costs training the fewest examples.
        self.senses = sorted(
            self.texts_by_sense, key=lambda s: (len(self.texts_by_sense[s]), hash_values(s))
        )
        # Each fold holds out other senses.
        skipped_count = fold * len(self.senses) // SENSES_PER_HELD_OUT_SENSE
        self.senses = self.senses[skipped_count:] + self.senses[:skipped_count]

    def fill_splits(self, splits: list[str]) -> None:
        for split in splits:
            self.hold_out_senses(split)
        for split in splits:
            self.ensure_wsd_item(split)

    def hold_out_senses(self, split: str) -> None:
        """Give `split` a new sense of a known lemma, and its share of senses that train lacks.

        At least half of all senses stay in train.
        """
        unseen = [
            s
            for s in self.senses
            if not self._is_in_split(s, "train") and self._is_in_split(s, split)
        ]
        training_count = sum(self._is_in_split(sense, "train") for sense in self.senses)
        removable_count = training_count - max(2, len(self.senses) // 2)
        required_count = -(-len(self.senses) // SENSES_PER_HELD_OUT_SENSE) - len(unseen)
        lacks_new_sense = not any(map(self._count_other_training_senses, unseen))
        # With two other senses the lemma stays ambiguous, and with one it stays known.
        for other_sense_count in (2, 1, 0):
            for sense in self.senses:
                is_needed = lacks_new_sense if other_sense_count else required_count > 0
                if not is_needed or removable_count <= 0:
                    break
                texts = self.texts_by_sense[sense]
                if (
                    self._is_in_split(sense, "train")
                    and self.moved_texts.isdisjoint(texts)
                    and min(self._count_other_training_senses(sense), 2) == other_sense_count
                ):
                    self._move_texts(texts, split)
                    required_count, removable_count = required_count - 1, removable_count - 1
                    lacks_new_sense = False

    def ensure_wsd_item(self, split: str) -> None:
        ambiguous = [
            sense
            for sense in self.senses
            if self._is_in_split(sense, "train") and self._count_other_training_senses(sense)
        ]
        if ambiguous and not any(self._is_in_split(sense, split) for sense in ambiguous):
            texts = max((self.texts_by_sense[sense] for sense in reversed(ambiguous)), key=len)
            training_texts = sorted(text for text in texts if self.split_by_text[text] == "train")
            self._move_texts(set(training_texts[1:2]), split)

    def _is_in_split(self, sense: int, split: str) -> bool:
        return self.text_counts[sense, split] > 0

    def _count_other_training_senses(self, sense: int) -> int:
        counts = (self.training_sense_counts[lemma] for lemma in self.lemmas_by_sense[sense])
        return max(counts) - self._is_in_split(sense, "train")

    def _move_texts(self, texts: set[str], split: str) -> None:
        for text in texts:
            self._count_text(text, -1)
            self.split_by_text[text] = split
            self._count_text(text, +1)
        self.moved_texts.update(texts)

    def _count_text(self, text: str, increment: int) -> None:
        for sense in self.senses_by_text[text]:
            was_in_train = self._is_in_split(sense, "train")
            self.text_counts[sense, self.split_by_text[text]] += increment
            if self._is_in_split(sense, "train") != was_in_train:
                for lemma in self.lemmas_by_sense[sense]:
                    self.training_sense_counts[lemma] += increment
