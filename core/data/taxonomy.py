"""A directed acyclic graph of senses: WordNet, a user's taxonomy, or the sense graph."""

import graphlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from core.utils.arrays import Array
from core.utils.errors import InputError

MAX_DEPTH = 100
WORDNET_PREFIX, VERB_ROOT = "wordnet-3.0:", "verbs"
VIRTUAL_ROOT = "(root)"
"""The parent of the roots of a taxonomy that has several."""


@dataclass(frozen=True)
class Taxonomy:
    """A sense id is an index into each of the lists."""

    names: list[str]
    parents: list[list[int]]
    glosses: list[str]
    ids: list[str]
    """Stable identifiers: WordNet's version and offset, or else the name."""
    labels: list[str] = field(default_factory=list)
    """Names in words, for an ontology whose `names` are identifiers. Otherwise it is empty."""

    def __len__(self) -> int:
        return len(self.names)

    def to_json(self) -> dict[str, Any]:
        return {f.name: values for f in fields(self) if (values := getattr(self, f.name))}

    def get_label(self, sense: int) -> str:
        return (self.labels and self.labels[sense]) or self.names[sense]

    def format_sense(self, sense: int) -> str:
        """Return its name, with its label beside it if it has one."""
        name, label = self.names[sense], self.get_label(sense)
        return name if label == name else f"{name} ({label})"

    @cached_property
    def id_by_name(self) -> dict[str, int]:
        return {name: sense for sense, name in enumerate(self.names)}

    @cached_property
    def topological_order(self) -> list[int]:
        """Parents precede their children. Raises InputError for a cycle or excessive depth."""
        try:
            order = list(graphlib.TopologicalSorter(dict(enumerate(self.parents))).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(map(self.format_sense, reversed(error.args[1])))
            raise InputError(f"the taxonomy has a cycle: {cycle}.") from None
        max_depths = [1] * len(self)
        for sense in order:
            max_depths[sense] = 1 + max((max_depths[p] for p in self.parents[sense]), default=0)
            if max_depths[sense] > MAX_DEPTH:
                raise InputError(f"{self.names[sense]} is more than {MAX_DEPTH} levels deep.")
        return order

    @cached_property
    def depths(self) -> Array:
        """By the shortest path, with the root at 1."""
        depths = [1] * len(self)
        for sense in self.topological_order:
            depths[sense] = 1 + min((depths[p] for p in self.parents[sense]), default=0)
        return np.array(depths)

    @cached_property
    def parent_matrix(self) -> sparse.csr_array:
        """[child, parent]"""
        return build_incidence_matrix(self.parents, len(self))

    @cached_property
    def ancestor_matrix(self) -> sparse.csr_array:
        """[sense, itself or any ancestor]: the reflexive transitive closure."""
        ancestors: list[set[int]] = [set() for _ in self.names]
        for sense in self.topological_order:
            ancestors[sense] = {sense}.union(*(ancestors[p] for p in self.parents[sense]))
        return build_incidence_matrix([sorted(senses) for senses in ancestors], len(self))

    @cached_property
    def path_length_matrix(self) -> sparse.csr_array:
        """[sense, itself or any ancestor]: the senses on the shortest path up, ends included."""
        frontier = sparse.eye_array(len(self), dtype=bool, format="csr")
        lengths, length = frontier.astype(np.int16), 1
        while frontier.nnz:
            frontier, length = (frontier @ self.parent_matrix) > (lengths > 0), length + 1
            lengths = lengths + frontier.astype(np.int16) * length
        return lengths

    def get_pos(self, sense: int) -> str | None:
        """Return the part of speech of a WordNet synset, `n` or `v`, and otherwise None."""
        if self.ids[sense].startswith(WORDNET_PREFIX):
            return self.ids[sense][-1]
        return "v" if self.ids[sense] == VERB_ROOT else None

    def remove_implied_links(self) -> "Taxonomy":
        """Return the transitive reduction: no parent of a sense is an ancestor of another."""
        if max(map(len, self.parents)) < 2:
            return self
        links = self.parent_matrix
        is_implied = links @ (links @ self.ancestor_matrix)
        return replace(self, parents=(links > is_implied).tolil().rows.tolist())

    def get_subtree(self, root: int) -> set[int]:
        """Return `root` and its descendants."""
        subtree = {root}
        for sense in self.topological_order:
            if not subtree.isdisjoint(self.parents[sense]):
                subtree.add(sense)
        return subtree

    def find_nearest_ancestors(self, selected: Iterable[int]) -> list[list[int]]:
        """Return, for each sense, the first selected sense on each upward path.

        The results are indices into `selected`.
        """
        index_of = {sense: index for index, sense in enumerate(selected)}
        nearest: list[list[int]] = [[] for _ in self.names]
        for sense in self.topological_order:
            paths = [[index_of[p]] if p in index_of else nearest[p] for p in self.parents[sense]]
            nearest[sense] = paths[0] if len(paths) == 1 else sorted({*chain(*paths)})
        return nearest

    def select_senses(self, selected: list[int]) -> "Taxonomy":
        """Link each selected sense to its nearest selected ancestors (the thesis's algorithm 1)."""
        nearest = self.find_nearest_ancestors(selected)
        return Taxonomy(
            names=[self.names[sense] for sense in selected],
            parents=[nearest[sense] for sense in selected],
            glosses=[self.glosses[sense] for sense in selected],
            ids=[self.ids[sense] for sense in selected],
            labels=self.labels and [self.labels[sense] for sense in selected],
        )


def build_incidence_matrix(rows: list[list[int]], column_count: int) -> sparse.csr_array:
    indices = np.fromiter(chain.from_iterable(rows), np.int64)
    row_starts = np.cumsum([0, *map(len, rows)])
    values = np.ones(len(indices), bool)
    return sparse.csr_array((values, indices, row_starts), shape=(len(rows), column_count))
