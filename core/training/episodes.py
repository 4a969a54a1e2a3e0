"""Episode sampling (section 3.4 of the thesis), with array operations only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core.config.component_loader import create_component
from core.config.settings import Settings
from core.data.inventory import TrainingSet
from core.data.taxonomy import Taxonomy
from core.geometry.losses import EpisodeLabels
from core.geometry.protocol import Geometry
from core.training.sense_sets import SenseSetSampler
from core.utils.arrays import (
    Array,
    concatenate_ranges,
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
    compared_indices: Array
    """[query, slot]: the prototypes that it is compared with, padded with -1."""
    strategy_shares: Array
    """[target]; see `SenseSets`. It is empty in a lemma episode."""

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
        indices = self.rows, self.prototype_ids, queries, prototypes, self.compared_indices
        rows, prototype_ids, *labels = copy_to_device([*indices, *masks], device)
        return rows, prototype_ids, EpisodeLabels(*labels)

    def split_embeddings(
        self, geometry: Geometry, embeddings: Tensor, prototype_ids: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the queries and the prototypes, from the embeddings of `rows`."""
        supports, queries = embeddings.split([len(self.support_rows), len(self.query_rows)])
        count = len(self.prototype_senses)
        return queries, geometry.compute_prototypes(supports, prototype_ids, count)


def _select_submatrix(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    """Return a dense boolean array. `columns` may have duplicates."""
    positions = np.full(matrix.shape[1], -1)  # Other columns go to an extra one at the end.
    positions[columns] = np.arange(len(columns))
    entry_rows, entry_columns = select_row_entries(matrix, rows)
    dense = np.zeros((len(rows), len(columns) + 1), bool)
    dense[entry_rows, positions[entry_columns]] = True
    return dense.take(positions[columns], 1)


class EpisodeSampler(Protocol):
    def __len__(self) -> int:
        """Return the number of episodes per epoch."""

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[Episode]: ...


def create_episode_sampler(
    training: TrainingSet, settings: Settings, compute_vectors: Callable[[], Array]
) -> EpisodeSampler:
    """`compute_vectors` is called if the strategy reads its `vectors`."""
    if settings.geometry_spec.episode_type == "sense":
        return SenseEpisodeSampler(training, settings, compute_vectors)
    return LemmaEpisodeSampler(training, settings)


class _ExamplePool:
    """Each class's rows, shuffled once per epoch. A slice at a random offset is a random sample."""

    def __init__(self, training: TrainingSet, by_entry: bool, rng: np.random.Generator) -> None:
        """A class is a lemma-sense pair if `by_entry`, and otherwise a sense."""
        inventory = training.inventory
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

    def build_episode(
        self, classes: Array, offsets: Array, max_supports: int, max_queries: Array
    ) -> Episode:
        """The arrays have one element per class. `max_queries` is 0 unless the class is a target.

        Every query is compared with every prototype.
        """
        counts = self.counts[classes]
        support_counts = np.minimum(counts, max_supports)
        query_counts = np.minimum(counts - support_counts, max_queries)
        # A target with no example left for a query gives up one support.
        lacks_query = (max_queries > 0) & (query_counts == 0)
        support_counts, query_counts = support_counts - lacks_query, query_counts + lacks_query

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
            compared_indices=np.broadcast_to(
                np.arange(len(prototypes)), (len(queries), len(prototypes))
            ),
            strategy_shares=np.zeros(0),
        )


class SenseEpisodeSampler:
    """An epoch makes each sense the target once. A step embeds the union of its targets' sets."""

    def __init__(
        self, training: TrainingSet, settings: Settings, compute_vectors: Callable[[], Array]
    ) -> None:
        self.training, self.settings = training, settings
        strategy = create_component(settings, "strategy", training.inventory.graph, compute_vectors)
        self.set_sampler = SenseSetSampler(training.inventory, settings, strategy)

    def __len__(self) -> int:
        return -(-len(self.set_sampler.senses) // self.settings.targets_per_episode)

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[Episode]:
        """The targets and their examples are drawn first, so that no other draw can shift them."""
        pool = _ExamplePool(self.training, by_entry=False, rng=rng)
        order = rng.permutation(self.set_sampler.senses)
        offsets = rng.integers(pool.counts[order])
        steps = np.array_split(np.stack([order, offsets]), len(self), axis=1)
        for (targets, target_offsets), step_rng in zip(steps, rng.spawn(len(self)), strict=True):
            yield self._sample_episode(pool, targets, target_offsets, step_rng)

    def _sample_episode(
        self, pool: _ExamplePool, targets: Array, target_offsets: Array, rng: np.random.Generator
    ) -> Episode:
        sets, strategy_shares = self.set_sampler.sample_sets(targets, rng)
        # A target's only example is its query, so it is a prototype only for the other targets.
        has_one_example = pool.counts[targets] == 1
        sets[has_one_example, 0] = -1
        is_other = np.bincount(sets[sets >= 0], minlength=len(pool.counts)) > 0
        is_other[targets[~has_one_example]] = False
        others = np.flatnonzero(is_other)
        episode = pool.build_episode(
            np.append(targets, others),
            np.append(target_offsets, rng.integers(pool.counts[others])),
            self.settings.n_s,
            np.repeat([self.settings.n_q, 0], [len(targets), len(others)]),
        )
        prototype_indices, target_indices = np.full((2, len(pool.counts) + 1), -1)
        prototype_indices[episode.prototype_senses] = np.arange(len(episode.prototype_senses))
        target_indices[targets] = np.arange(len(targets))
        compared_indices = prototype_indices[sets][target_indices[episode.query_senses]]
        return replace(episode, compared_indices=compared_indices, strategy_shares=strategy_shares)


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
            offsets = rng.integers(pool.counts[entries])
            yield pool.build_episode(entries, offsets, self.settings.n_s, max_queries)
