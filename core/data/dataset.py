"""A study's examples as arrays, with one row per example."""

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from core.config.data_settings import InventoryKind
from core.data.lemmatizer import Lemmatizer
from core.data.taxonomy import Taxonomy
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array, find_first_indices, sample_per_group
from core.utils.hashing import hash_values

UNLABELLED_SUBSETS = ("dev_unlabelled", "test_unlabelled")
"""The occurrences of training lemmas in held-out documents whose senses are outside the root.
`rule: discourse` reads them too, because omitting them would reveal part of their labels."""
SUBSETS = ("train", "dev", "test", "instances", "glosses", "definitions", *UNLABELLED_SUBSETS)
"""`instances` are proper nouns of the test set, such as Paris. Only the official F1 counts them.
`glosses` are examples from the taxonomy, whose target is a sense's name. `definitions` are the same
texts as a whole, under `inventory: taxonomy`."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    fingerprint: str
    taxonomy: Taxonomy
    """The senses of all rows and the root, whose id is 0."""
    packed_taxonomy: Array = field(default_factory=lambda: np.zeros(0, np.uint8))
    """The entire taxonomy, from `Lexicon.pack_links`."""
    inventory_kind: InventoryKind = "training"
    listed_entries: Array = field(default_factory=lambda: np.zeros((0, 2), int))
    """[entry, (lemma id, sense id)]: the pairs that are candidates even without an example."""
    texts: list[str]
    lemmas: list[str]

    subset_ids: Array
    lemma_ids: Array
    """For training. A query's lemmas come from `list_lemmas`."""
    word_forms: list[str]
    """Empty for a row whose source gives its lemma."""
    sense_ids: Array
    extra_labels: Array
    """[label, (row, sense id)]: the further senses of rows that have several."""
    document_ids: Array
    """-1 for a row without a document."""
    positions: Array
    """The row's index in its source."""
    spans: Array
    """[row, (index into `texts`, start offset, end offset)]"""
    instance_ids: list[str]
    locations: list[str]

    context_targets: Array
    """Spans of all tagged words in `texts`. Encoding them too lets other roots reuse the cache."""
    taxonomy_shape: dict[str, int]
    """Of a user's taxonomy, as a whole. Empty for WordNet."""
    skipped_counts: dict[str, dict[str, int]]
    """By split, then by reason."""
    gold_keys: dict[str, list[str]]
    """By instance id, if test is labelled with WordNet's keys and is not SemCor."""
    wordnet_keys: dict[str, dict[str, str]]
    """By test word, then by sense name in WordNet's order. Only the official F1 reads it."""

    def get_rows(self, *subsets: str) -> Array:
        return np.flatnonzero(np.isin(self.subset_ids, [SUBSETS.index(name) for name in subsets]))

    def get_labels(self, rows: Array) -> tuple[Array, Array]:
        """Return the row and the sense id of each label of `rows`."""
        extra_rows, extra_senses = self.extra_labels[np.isin(self.extra_labels[:, 0], rows)].T
        return np.append(rows, extra_rows), np.append(self.sense_ids[rows], extra_senses)

    def find_name_rows(self, rows: Array) -> Array:
        """Return, for each term's definition, the row that has its name alone."""
        name_rows = self.get_rows("glosses")
        return name_rows[find_first_indices(self.sense_ids[name_rows], self.sense_ids[rows])]

    def get_form_or_lemma(self, row: int) -> str:
        return self.word_forms[row] or self.lemmas[self.lemma_ids[row]]

    def list_lemmas(self, rows: Array, known_lemmas: Container[str]) -> list[tuple[str, ...]]:
        """Return each row's possible lemmas, as prediction finds them: without its label."""
        lemmatizer = Lemmatizer(known_lemmas, self.taxonomy.get_pos(0))
        return [
            lemmatizer.list_lemmas(self.get_form_or_lemma(row), is_lemma=not self.word_forms[row])
            for row in rows.tolist()
        ]

    def select_encoded_rows(self, max_examples: int | None, with_documents: bool = False) -> Array:
        """Return the mask of rows to encode. In train, `max_examples` per lemma and sense."""
        mask, rows = np.ones(len(self.subset_ids), bool), self.get_rows("train")
        if max_examples:
            pair_ids = self.lemma_ids[rows] * len(self.taxonomy) + self.sense_ids[rows]
            mask[rows] = sample_per_group(pair_ids, max_examples)
        mask[self.extra_labels[:, 0]] = True  # Such a row may be a sense's only example.
        mask[self.get_rows(*UNLABELLED_SUBSETS)] = with_documents
        return mask

    def compute_fingerprint(self) -> str:
        """Hash the taxonomy and the rows, except unlabelled ones and the documents."""
        count = len(self.spans) - len(self.get_rows(*UNLABELLED_SUBSETS))
        columns = self.subset_ids, self.lemma_ids, self.sense_ids, self.spans
        texts = self.texts[: self.spans[:count, 0].max() + 1]
        known_lemmas = {self.lemmas[lemma] for lemma in self.lemma_ids[self.get_rows("train")]}
        rows = self.get_rows("dev", "test")
        other_lemmas = [
            (row, lemmas)
            for row, lemmas in zip(rows.tolist(), self.list_lemmas(rows, known_lemmas), strict=True)
            if lemmas != (self.lemmas[self.lemma_ids[row]],)
        ]
        return hash_values(
            self.taxonomy.to_json(),
            texts,
            self.lemmas,
            [column[:count].tolist() for column in columns],
            *filter(None, [other_lemmas, self.extra_labels.tolist(), self.listed_entries.tolist()]),
        )

    def get_fingerprint(self, with_documents: bool) -> str:
        """`fingerprint` omits the documents, because only `rule: discourse` reads them."""
        if not with_documents:
            return self.fingerprint
        rows = self.get_rows(*UNLABELLED_SUBSETS)
        unlabelled = [
            (self.texts[text], start, end, self.get_form_or_lemma(row))
            for row, (text, start, end) in zip(rows, self.spans[rows].tolist(), strict=True)
        ]
        return hash_values(self.fingerprint, self.document_ids.tolist(), *unlabelled)

    def format_summary(self) -> str:
        sizes = ", ".join(f"{len(self.get_rows(s)):,} {s}" for s in self.skipped_counts)
        skipped: Counter[str] = sum(map(Counter, self.skipped_counts.values()), Counter())
        merged_count = skipped.pop("merged_duplicate", 0)
        lines = []
        if shape := dict(self.taxonomy_shape):
            share = shape.pop("definitions") / shape["nodes"]
            lines += [f"Taxonomy: {_format_counts(shape)}", f"Terms with a definition: {share:.0%}"]
        unit = "terms" if self.inventory_kind == "terms" else "examples"
        lines.append(f"{self.taxonomy.format_sense(0)}: {sizes} {unit}")
        lines[-1] += f" (skipped: {_format_counts(skipped)})" if skipped else ""
        lines += [f"Duplicate rows merged: {merged_count:,}"] if merged_count else []
        return "\n".join(lines)

    def to_archive(self) -> ArrayArchive:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        metadata = {name: value for name, value in values.items() if name not in arrays}
        return ArrayArchive(arrays, metadata | {"taxonomy": self.taxonomy.to_json()})

    @staticmethod
    def from_archive(archive: ArrayArchive) -> "Dataset":
        values: dict[str, Any] = archive.arrays | archive.metadata
        values["taxonomy"] = Taxonomy(**values["taxonomy"])
        return Dataset(**values)


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items())
