"""The sense inventory: the training senses, their graph, and the lemmas that they occur with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from core.config.data_settings import InventoryKind
from core.data.dataset import Dataset
from core.data.taxonomy import Taxonomy
from core.data.term_names import get_term_lemma, normalize_name
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array, sample_per_group


@dataclass(frozen=True)
class Inventory:
    """Its sense ids and lemma ids are its own, and differ from the data set's."""

    graph: Taxonomy
    """The sense graph. Sense 0 is the root, the only sense that may have no entries."""
    lemmas: list[str]
    entries: Array
    """[entry, (lemma id, sense id, example count)], sorted. An entry is a lemma-sense pair.
    One that only the taxonomy lists has a count of 0."""
    kind: InventoryKind = "training"

    @staticmethod
    def from_dataset(dataset: Dataset, rows: Array) -> "Inventory":
        rows, dataset_senses = dataset.get_labels(rows)
        listed = dataset.listed_entries
        if dataset.inventory_kind != "taxonomy":
            listed = listed[np.isin(listed[:, 1], dataset_senses)]
        dataset_senses = np.append(dataset_senses, listed[:, 1])
        senses = np.union1d(dataset_senses, [0])
        dataset_lemmas = np.append(dataset.lemma_ids[rows], listed[:, 0])
        lemmas, lemma_ids = np.unique(dataset_lemmas, return_inverse=True)
        sense_ids = np.searchsorted(senses, dataset_senses)
        pair_ids, entry_ids = np.unique(lemma_ids * len(senses) + sense_ids, return_inverse=True)
        counts = np.bincount(entry_ids[: len(rows)], minlength=len(pair_ids))
        return Inventory(
            dataset.taxonomy.select_senses(senses.tolist()),
            [dataset.lemmas[lemma] for lemma in lemmas],
            np.column_stack([*np.divmod(pair_ids, len(senses)), counts]),
            dataset.inventory_kind,
        )

    @property
    def has_new_senses(self) -> bool:
        """Whether a known lemma can have a sense that is not among its entries."""
        return self.kind == "training"

    @cached_property
    def derived_values(self) -> dict[str, Any]:
        """A cache of indexes that other modules build from this inventory."""
        return {}

    @cached_property
    def has_prototype(self) -> Array:
        """[sense]: true except for a root with neither an example nor a definition."""
        return np.bincount(self.entry_sense_ids, minlength=len(self.graph)) > 0

    @cached_property
    def attested_indices(self) -> Array:
        """[entry]: its index among the entries that have examples, or -1."""
        is_attested = self.entry_counts > 0
        return np.where(is_attested, np.cumsum(is_attested) - 1, -1)

    @property
    def entry_lemma_ids(self) -> Array:
        return self.entries[:, 0]

    @property
    def entry_sense_ids(self) -> Array:
        return self.entries[:, 1]

    @property
    def entry_counts(self) -> Array:
        return self.entries[:, 2]

    @cached_property
    def id_by_lemma(self) -> dict[str, int]:
        return {lemma: index for index, lemma in enumerate(self.lemmas)}

    @cached_property
    def entry_starts(self) -> Array:
        """Lemma i has the entries from `entry_starts[i]` up to `entry_starts[i + 1]`."""
        return np.searchsorted(self.entry_lemma_ids, np.arange(len(self.lemmas) + 1))

    @cached_property
    def sense_counts_by_lemma(self) -> Array:
        """[lemma]"""
        return np.diff(self.entry_starts)

    @cached_property
    def example_counts(self) -> Array:
        """[sense]"""
        return np.bincount(self.entry_sense_ids, self.entry_counts, len(self.graph))

    @cached_property
    def child_counts(self) -> Array:
        """[sense]"""
        return np.bincount(self.graph.parent_matrix.indices, minlength=len(self.graph))

    @cached_property
    def entry_matrix(self) -> sparse.csr_array:
        """[lemma, sense], with an empty last row for the lemma id -1."""
        indices = self.entry_lemma_ids, self.entry_sense_ids
        shape = len(self.lemmas) + 1, len(self.graph)
        return sparse.csr_array((np.ones(len(self.entries), bool), indices), shape=shape)

    @cached_property
    def _pair_ids(self) -> Array:
        return self.entry_lemma_ids * len(self.graph) + self.entry_sense_ids

    def find_lemma_ids(self, lemmas: list[str]) -> Array:
        """A lemma that is not in the inventory gets -1."""
        return np.array([self.id_by_lemma.get(lemma, -1) for lemma in lemmas], int)

    @cached_property
    def _sense_by_term_name(self) -> dict[str, int]:
        return {normalize_name(self.graph.get_label(s)): s for s in range(len(self.graph))}

    def find_terms(self, names: list[str]) -> Array:
        """Return the sense that has each entire name, or -1. Synonyms do not count."""
        return np.array([self._sense_by_term_name.get(normalize_name(n), -1) for n in names], int)

    def lemmatize_term(self, name: str) -> str:
        """A new term keeps its qualifier, so that `dog (working)` is not a sense of `dog`."""
        is_known = self.find_terms([name])[0] >= 0 and get_term_lemma(name) in self.id_by_lemma
        return get_term_lemma(name) if is_known else normalize_name(name)

    def select_lemma(self, lemmas: tuple[str, ...], sense: int) -> str:
        """Return the first of `lemmas` that occurs with `sense`, or else the first."""
        entry_ids = self.find_entry_ids(self.find_lemma_ids(list(lemmas)), np.array(sense))
        return lemmas[(entry_ids >= 0).argmax()]

    def find_sense_ids(self, dataset: Dataset, dataset_senses: Array) -> Array:
        """A sense that has no prototype gets -1."""
        sense_ids = [self.graph.id_by_name.get(name, -1) for name in dataset.taxonomy.names]
        sense_ids[0] = 0 if self.has_prototype[0] else -1
        return np.array([*sense_ids, -1])[dataset_senses]

    def find_entry_ids(self, lemma_ids: Array, sense_ids: Array) -> Array:
        """A pair that does not occur in training gets -1."""
        known_pairs, pairs = self._pair_ids, lemma_ids * len(self.graph) + sense_ids
        entry_ids = np.searchsorted(known_pairs, pairs).clip(max=len(known_pairs) - 1)
        return np.where((known_pairs[entry_ids] == pairs) & (sense_ids >= 0), entry_ids, -1)

    def to_archive(self) -> ArrayArchive:
        metadata = {"graph": self.graph.to_json(), "lemmas": self.lemmas, "kind": self.kind}
        return ArrayArchive({"entries": self.entries}, metadata)

    @staticmethod
    def from_archive(archive: ArrayArchive) -> "Inventory":
        metadata, entries = archive.metadata, archive.arrays["entries"]
        return Inventory(
            Taxonomy(**metadata["graph"]), metadata["lemmas"], entries, metadata["kind"]
        )


@dataclass(frozen=True)
class TrainingSet:
    inventory: Inventory
    rows: Array
    """Rows of the data set. A row with several senses occurs once for each."""
    sense_ids: Array
    entry_ids: Array
    """-1 for a gloss."""
    document_ids: Array
    """-1 for a row without a document, and for every row if documents are not used."""

    @staticmethod
    def from_dataset(
        dataset: Dataset,
        splits: tuple[str, ...],
        with_glosses: bool = False,
        with_documents: bool = False,
    ) -> "TrainingSet":
        split_rows = dataset.get_rows(*splits)
        inventory = Inventory.from_dataset(dataset, split_rows)
        example_rows, example_senses = dataset.get_labels(split_rows)
        gloss_rows, gloss_senses = dataset.get_labels(dataset.get_rows("glosses"))
        with_glosses |= inventory.kind != "training"
        is_used = (inventory.find_sense_ids(dataset, gloss_senses) >= 0) & with_glosses
        rows = np.append(example_rows, gloss_rows[is_used])
        sense_ids = inventory.find_sense_ids(
            dataset, np.append(example_senses, gloss_senses[is_used])
        )
        lemma_ids = inventory.find_lemma_ids(dataset.lemmas)[dataset.lemma_ids[rows]]
        entry_ids = inventory.find_entry_ids(lemma_ids, sense_ids)
        entry_ids[len(example_rows) :] = -1
        document_ids = np.where(with_documents, dataset.document_ids[rows], -1)
        return TrainingSet(inventory, rows, sense_ids, entry_ids, document_ids)

    @property
    def is_gloss(self) -> Array:
        return self.entry_ids < 0

    def sample_examples(self, max_per_entry: int | None) -> "TrainingSet":
        """Return all glosses, and a fixed sample of each entry's examples."""
        if max_per_entry is None:
            return self
        return self.select_rows(sample_per_group(self.entry_ids, max_per_entry) | self.is_gloss)

    def select_rows(self, mask: Array) -> "TrainingSet":
        """The inventory still counts all rows."""
        columns = self.rows, self.sense_ids, self.entry_ids, self.document_ids
        return TrainingSet(self.inventory, *(column[mask] for column in columns))
