"""Episode strategies, which choose the senses that each target is compared with (section 3.4)."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from core.config.settings import Settings
from core.data.taxonomy import Taxonomy
from core.utils.arrays import Array, select_row_entries


class Strategy(Protocol):
    """A sense id is an index into `graph.names`, and into the rows of `vectors`."""

    settings: Settings
    graph: Taxonomy
    """The sense graph of the training senses."""
    _compute_vectors: Callable[[], Array]

    def __init__(
        self, settings: Settings, graph: Taxonomy, compute_vectors: Callable[[], Array]
    ) -> None:
        self.settings, self.graph, self._compute_vectors = settings, graph, compute_vectors

    @cached_property
    def vectors(self) -> Array:
        """[sense, width]: the mean direction of its training examples in the frozen encoder."""
        return self._compute_vectors()

    @abstractmethod
    def choose_senses(self, targets: Array, count: int, rng: np.random.Generator) -> Sequence[Any]:
        """Return a row of sense ids for each target, the most preferred first.

        `count` distinct ids are enough. The episode skips those that the target already has, and
        fills a row that is too short at random. The result may depend only on the arguments and on
        the attributes above, because a resumed run must repeat it.
        """


class RandomStrategy(Strategy):
    """S_r. The targets share one sample, so that a step embeds few senses."""

    def choose_senses(self, targets: Array, count: int, rng: np.random.Generator) -> Sequence[Any]:
        return [rng.choice(len(self.graph), count, replace=False)] * len(targets)


class NeighborStrategy(RandomStrategy):
    """S_n: a target's own children and siblings in random order, then random senses."""

    @cached_property
    def _child_matrix(self) -> Any:
        return self.graph.parent_matrix.T.tocsr()

    def choose_senses(self, targets: Array, count: int, rng: np.random.Generator) -> Sequence[Any]:
        random_senses = super().choose_senses(targets, count, rng)
        rows, parents = select_row_entries(self.graph.parent_matrix, targets)
        rows, families = np.append(np.arange(len(targets)), rows), np.append(targets, parents)
        family_indices, neighbors = select_row_entries(self._child_matrix, families)
        # One order for all targets, so that those of a large family draw the same members.
        senses, sense_indices = np.unique(neighbors, return_inverse=True)
        order = rng.permutation(len(senses))
        keys = np.unique(rows[family_indices] * len(senses) + np.argsort(order)[sense_indices])
        rows, ranks = np.divmod(keys, max(len(senses), 1))
        by_target = np.split(senses[order[ranks]], np.searchsorted(rows, range(1, len(targets))))
        return [*map(np.append, by_target, random_senses)]
