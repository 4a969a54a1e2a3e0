"""The pairs of a split's senses that the hierarchy metrics are computed on."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from core.data.dataset import Dataset
from core.data.inventory import Inventory
from core.data.taxonomy import build_incidence_matrix
from core.utils.arrays import Array

MAX_NON_HYPERNYM_PAIRS = 10_000
DRAWS_PER_SIBLING_PAIR = 8
"""Some draws are rejected, because one sense is the other or its ancestor."""


@dataclass(frozen=True, kw_only=True)
class HierarchyPairs:
    """Pairs of a split's senses, which are numbered up to `sense_count`. The inventory's follow."""

    sense_count: int
    sense_indices: Array
    """[row of the split]"""
    hypernym_pairs: Array
    """[pair, (descendant, ancestor)]"""
    non_hypernym_pairs: Array
    """[pair, (sense, a sense that is not its ancestor)]"""
    sibling_pairs: Array
    """[pair, (sense, sibling)], sampled with replacement."""

    @staticmethod
    def from_dataset(dataset: Dataset, inventory: Inventory, split: str) -> "HierarchyPairs":
        """Held-out terms are all leaves, so they are paired with the training senses instead."""
        senses, indices = np.unique(dataset.sense_ids[dataset.get_rows(split)], return_inverse=True)
        paired_senses, paired_indices = senses, np.arange(len(senses))
        if inventory.kind == "terms" and split != "train":
            sense_ids = inventory.find_sense_ids(dataset, np.arange(len(dataset.taxonomy)))
            paired_senses = np.flatnonzero(sense_ids >= 0)
            paired_indices = len(senses) + sense_ids[paired_senses]
        descendants, ancestors = dataset.taxonomy.ancestor_matrix[senses][
            :, paired_senses
        ].nonzero()
        pair_count = len(senses) * len(paired_senses)
        sample_size = min(pair_count, MAX_NON_HYPERNYM_PAIRS)
        sample = np.random.default_rng(0).choice(pair_count, sample_size, replace=False)
        non_hypernym = np.setdiff1d(
            sample, descendants.astype(np.int64) * len(paired_senses) + ancestors
        )
        rows, columns = np.divmod(non_hypernym, max(len(paired_senses), 1))
        pairs = np.column_stack([descendants, paired_indices[ancestors]])
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        x, y = _sample_siblings(dataset, inventory, senses, paired_senses, len(pairs))
        return HierarchyPairs(
            sense_count=len(senses),
            sense_indices=indices,
            hypernym_pairs=pairs,
            non_hypernym_pairs=np.column_stack([rows, paired_indices[columns]]),
            sibling_pairs=np.column_stack([x, paired_indices[y]]),
        )


def _sample_siblings(
    dataset: Dataset, inventory: Inventory, x_senses: Array, y_senses: Array, pair_count: int
) -> tuple[Array, Array]:
    """Return indices into `x_senses` and `y_senses`, which are senses of the data set.

    A family is the senses that have one parent in the sense graph. Each is equally likely, because
    `person.n.01` alone would have most of the pairs.
    """
    taxonomy, names, rng = dataset.taxonomy, inventory.graph.names, np.random.default_rng(0)
    parents = taxonomy.find_nearest_ancestors(taxonomy.id_by_name[name] for name in names)
    links = build_incidence_matrix(parents, len(names))
    members = [links[senses].T.tocsr() for senses in (x_senses, y_senses)]
    sizes = [np.diff(matrix.indptr) for matrix in members]
    families = np.flatnonzero(sizes[0] * sizes[1] > np.array_equal(x_senses, y_senses))
    if not (pair_count and len(families)):
        return x_senses[:0], y_senses[:0]
    drawn = rng.choice(families, DRAWS_PER_SIBLING_PAIR * pair_count)

    def draw_members(matrix: sparse.csr_array) -> Array:
        return matrix.indices[rng.integers(matrix.indptr[drawn], matrix.indptr[drawn + 1])]

    x, y = map(draw_members, members)
    is_nested = (taxonomy.ancestor_matrix + taxonomy.ancestor_matrix.T)[x_senses[x], y_senses[y]]
    return x[~is_nested][:pair_count], y[~is_nested][:pair_count]
