"""Episode sampling (section 3.4 of the thesis), with array operations only."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core.config.settings import Settings
from core.data.inventory import TrainingSet
from core.data.taxonomy import Taxonomy
from core.geometry.losses import EpisodeLabels
from core.utils.arrays import (
    Array,
    concatenate_ranges,
    drop_duplicates,
    get_segment_ids,
    get_segment_starts,
    select_row_entries,
)
from core.utils.tensors import copy_to_device


@dataclass(frozen=True, kw_only=True)
class Episode:
    support_rows: Array
    query_rows: Array
    """Both are rows of the data set."""
    prototype_ids: Array
    """[support]: the index of the prototype that it is averaged into."""
    graph: Taxonomy
    query_senses: Array
    prototype_senses: Array
    query_lemmas: Array
    prototype_lemmas: Array
    """The lemma ids are all -1 in a sense episode."""

    @property
    def rows(self) -> Array:
        return np.concatenate([self.support_rows, self.query_rows])

    def to_tensors(self, device: torch.device) -> tuple[Tensor, Tensor, EpisodeLabels]:
        """Return `rows`, `prototype_ids` and the labels."""
        queries, prototypes, graph = self.query_senses, self.prototype_senses, self.graph
        is_same_lemma = self.query_lemmas[:, None] == self.prototype_lemmas
        masks = (
            is_same_lemma,
            (queries[:, None] == prototypes) & is_same_lemma,
            _select_submatrix(graph.parent_matrix, queries, prototypes),
            _select_submatrix(graph.ancestor_matrix, queries, prototypes),
            _select_submatrix(graph.ancestor_matrix, prototypes, queries).T,
        )
        rows, prototype_ids, *labels = copy_to_device(
            [self.rows, self.prototype_ids, *masks], device
        )
        return rows, prototype_ids, EpisodeLabels(*labels)


def _select_submatrix(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    """Return a dense boolean array. `columns` may have duplicates."""
    positions = np.full(matrix.shape[1], -1)  # Other columns go to an extra one at the end.
    positions[columns] = np.arange(len(columns))
    entry_rows, entry_columns = select_row_entries(matrix, rows)
    dense = np.zeros((len(rows), len(columns) + 1), bool)
    dense[entry_rows, positions[entry_columns]] = True
    return dense.take(positions[columns], 1)


def _list_columns(matrix: sparse.csr_array, rows: Array) -> Array:
    return np.unique(select_row_entries(matrix, rows)[1])


class EpisodeSampler(Protocol):
    def __len__(self) -> int:
        """Return the number of episodes per epoch."""

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[Episode]: ...


def create_episode_sampler(training: TrainingSet, settings: Settings) -> EpisodeSampler:
    if settings.geometry_spec.episode_type == "sense":
        return SenseEpisodeSampler(training, settings)
    return LemmaEpisodeSampler(training, settings)


class _ExamplePool:
    """Each class's rows, shuffled once per epoch. A slice at a random offset is a random sample."""

    def __init__(self, training: TrainingSet, by_entry: bool, rng: np.random.Generator) -> None:
        """A class is a lemma-sense pair if `by_entry`, and otherwise a sense."""
        inventory, self.rng = training.inventory, rng
        self.graph = inventory.graph
        if by_entry:
            training = training.select_rows(~training.is_gloss)
            class_ids = training.entry_ids
            self.senses, self.lemmas = inventory.entry_sense_ids, inventory.entry_lemma_ids
        else:
            class_ids = training.sense_ids
            self.senses, self.lemmas = np.arange(len(self.graph)), np.full(len(self.graph), -1)
        self.rows = training.rows[np.lexsort((rng.random(len(class_ids)), class_ids))]
        self.counts = np.bincount(class_ids)
        self.starts = get_segment_starts(self.counts)

    def sample_episode(self, classes: Array, max_supports: int, max_queries: Array) -> Episode:
        """`max_queries` has one element per class, which is 0 unless the class is a target."""
        counts = self.counts[classes]
        support_counts = np.minimum(counts, max_supports)
        query_counts = np.minimum(counts - support_counts, max_queries)
        # A target with no example left for a query gives up one support.
        lacks_query = (max_queries > 0) & (query_counts == 0)
        support_counts, query_counts = support_counts - lacks_query, query_counts + lacks_query
        offsets = self.rng.integers(counts)

        def get_rows(starts: Array, lengths: Array) -> Array:
            segments = get_segment_ids(lengths)
            indices = concatenate_ranges(starts, lengths) % counts[segments]
            return self.rows[self.starts[classes][segments] + indices]

        queries, prototypes = np.repeat(classes, query_counts), classes[support_counts > 0]
        return Episode(
            support_rows=get_rows(offsets, support_counts),
            query_rows=get_rows(offsets + support_counts, query_counts),
            prototype_ids=get_segment_ids(support_counts[support_counts > 0]),
            graph=self.graph,
            query_senses=self.senses[queries],
            prototype_senses=self.senses[prototypes],
            query_lemmas=self.lemmas[queries],
            prototype_lemmas=self.lemmas[prototypes],
        )


class SenseEpisodeSampler:
    """The thesis's S_r and S_n. An epoch makes each sense the target once."""

    def __init__(self, training: TrainingSet, settings: Settings) -> None:
        self.training, self.settings = training, settings
        inventory = training.inventory
        self.has_prototype = inventory.has_prototype
        self.senses = np.flatnonzero(self.has_prototype)
        self.parent_matrix = inventory.graph.parent_matrix
        self.child_matrix = self.parent_matrix.T.tocsr()
        self.senses_by_lemma = inventory.entry_matrix
        self.lemmas_by_sense = self.senses_by_lemma.T.tocsr()

    def __len__(self) -> int:
        target_count = min(self.settings.targets_per_episode, self.settings.n_c // 2)
        return -(-len(self.senses) // target_count)

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[Episode]:
        pool = _ExamplePool(self.training, by_entry=False, rng=rng)
        for targets in np.array_split(rng.permutation(self.senses), len(self)):
            senses = self.sample_senses(targets, rng)
            max_queries = np.where(np.arange(len(senses)) < len(targets), self.settings.n_q, 0)
            yield pool.sample_episode(senses, self.settings.n_s, max_queries)

    def sample_senses(self, targets: Array, rng: np.random.Generator) -> Array:
        """Return up to `n_c` senses: targets, parents, rivals, neighbours, then random ones."""
        count = min(self.settings.n_c, len(self.senses))
        parents = _list_columns(self.parent_matrix, targets)
        groups = [targets, rng.permutation(parents)]
        if self.settings.strategy == "neighbors":
            neighbors = _list_columns(self.child_matrix, np.concatenate([targets, parents]))
            groups.append(rng.permutation(neighbors))
        if self.settings.rivals:
            lemmas = _list_columns(self.lemmas_by_sense, targets)
            groups.insert(2, rng.permutation(_list_columns(self.senses_by_lemma, lemmas)))
        senses = np.concatenate([*groups, rng.choice(self.senses, count, replace=False)])
        return drop_duplicates(senses[self.has_prototype[senses]])[:count]


class LemmaEpisodeSampler:
    """An epoch makes each ambiguous lemma the target once, with all its senses."""

    def __init__(self, training: TrainingSet, settings: Settings) -> None:
        self.training, self.settings = training, settings
        inventory = training.inventory
        self.entries = np.flatnonzero(inventory.entry_counts)
        self.sense_counts = np.bincount(inventory.entry_lemma_ids[self.entries])
        """[lemma]: its senses that have examples."""
        self.lemmas = np.flatnonzero(self.sense_counts > 1)

    def __len__(self) -> int:
        return -(-len(self.lemmas) // self.settings.targets_per_episode)

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[Episode]:
        pool = _ExamplePool(self.training, by_entry=True, rng=rng)
        starts = get_segment_starts(self.sense_counts)
        for lemmas in np.array_split(rng.permutation(self.lemmas), len(self)):
            sense_counts = self.sense_counts[lemmas]
            entries = self.entries[concatenate_ranges(starts[lemmas], sense_counts)]
            queries_per_sense = np.repeat(-(-self.settings.n_q // sense_counts), sense_counts)
            # A sense's only example stays a support, because a query needs its own prototype.
            max_queries = np.where(pool.counts[entries] > 1, queries_per_sense, 0)
            yield pool.sample_episode(entries, self.settings.n_s, max_queries)
