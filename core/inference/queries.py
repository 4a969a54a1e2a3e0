"""The input and the output of a SenseModel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from core.utils.arrays import Array

if TYPE_CHECKING:
    from torch import Tensor

    from core.data.dataset import Dataset
    from core.data.inventory import Inventory

HYPERNYM_COUNT = 10
"""How many hypernyms are ranked."""


@dataclass(frozen=True)
class TermQueries:
    """What a model of terms reads besides the vector of a query's entire definition."""

    names: list[str]
    name_vectors: "Tensor"
    definitions: list[str]
    """As `name: gloss`."""


@dataclass(frozen=True, kw_only=True)
class Queries:
    """Occurrences of words to predict for. By design, no field can hold a gold label."""

    vectors: "Tensor"
    """The encoder's [query, width]."""
    possible_lemmas: list[tuple[str, ...]]
    """A form such as `glasses` may have several, whose senses then compete."""
    document_ids: Array
    """-1 for a query without a document."""
    is_training_document: Array
    """Whether the model was trained on other sentences of the query's document."""
    terms: TermQueries | None = None

    @staticmethod
    def from_dataset(
        dataset: "Dataset",
        rows: Array,
        inventory: "Inventory",
        encode_rows: Callable[[Array], "Tensor"],
        training_document_ids: Array | tuple[()] = (),
    ) -> "Queries":
        possible_lemmas, terms = dataset.list_lemmas(rows, inventory.id_by_lemma), None
        # A row with an unknown lemma is in the data set only because its label is under the root,
        # so it must not contribute to its document's topic.
        is_known = inventory.find_lemma_ids([lemmas[0] for lemmas in possible_lemmas]) >= 0
        document_ids = np.where(is_known, dataset.document_ids[rows], -1)
        if inventory.kind == "terms":
            name_rows = dataset.find_name_rows(rows)
            names = [dataset.texts[text_id] for text_id in dataset.spans[name_rows, 0]]
            definitions = [dataset.texts[text_id] for text_id in dataset.spans[rows, 0]]
            terms = TermQueries(names, encode_rows(name_rows), definitions)
        return Queries(
            vectors=encode_rows(rows),
            possible_lemmas=possible_lemmas,
            document_ids=document_ids,
            is_training_document=np.isin(document_ids, training_document_ids),
            terms=terms,
        )

    @cached_property
    def lemmas(self) -> list[str]:
        """Each query's first possible lemma."""
        return [lemmas[0] for lemmas in self.possible_lemmas]


@dataclass(frozen=True)
class TaskPredictions:
    sense_ids: Array
    """[query]. -1 for a lemma that is not in the inventory."""
    is_new: Array
    """[query]"""
    hypernym_ids: Array
    """[query that needs hypernyms, rank], padded with -1."""
