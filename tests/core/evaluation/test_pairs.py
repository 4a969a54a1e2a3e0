from collections import Counter
from dataclasses import replace

import numpy as np
from hypothesis import given

from core.data.inventory import Inventory
from core.evaluation.pairs import HierarchyPairs
from core.testing.synthetic import create_frozen_inputs
from tests.support.toy_data import create_taxonomy, generate_taxonomies


def build_pairs(taxonomy):
    """Train and dev each have every sense, so all three number the senses alike."""
    count = len(taxonomy)
    dataset = replace(
        create_frozen_inputs(count, 2 * count, 1).dataset,
        taxonomy=taxonomy,
        sense_ids=np.tile(np.arange(count), 2),
        subset_ids=np.repeat([0, 1], count),
    )
    inventory = Inventory.from_dataset(dataset, dataset.get_rows("train"))
    return HierarchyPairs.from_dataset(dataset, inventory, "dev")


@given(generate_taxonomies())
def test_siblings_share_a_parent_and_are_not_nested(taxonomy):
    pairs, ancestors = build_pairs(taxonomy), taxonomy.ancestor_matrix.toarray()
    assert len(pairs.sibling_pairs) <= len(pairs.hypernym_pairs)
    for x, y in pairs.sibling_pairs:
        assert set(taxonomy.parents[x]) & set(taxonomy.parents[y])
        assert not ancestors[x, y] and not ancestors[y, x]


def test_a_large_family_does_not_dominate():
    """Of the six families, one has 99% of the pairs."""
    parents = [[], *[[0]] * 5, *[[1]] * 200, *[[parent] for parent in (2, 3, 4, 5) * 5]]
    pairs = build_pairs(create_taxonomy(parents))
    counts = Counter(parents[x][0] for x, _ in pairs.sibling_pairs)
    assert counts.total() == len(pairs.hypernym_pairs)
    assert len(counts) == 6 and max(counts.values()) < counts.total() / 4


def test_held_out_terms_are_paired_with_their_training_siblings(prepare_term_run):
    dataset = prepare_term_run()[1].dataset
    inventory = Inventory.from_dataset(dataset, dataset.get_rows("train"))
    pairs = HierarchyPairs.from_dataset(dataset, inventory, "dev")
    senses, taxonomy = np.unique(dataset.sense_ids[dataset.get_rows("dev")]), dataset.taxonomy
    assert len(pairs.sibling_pairs) == len(pairs.hypernym_pairs)
    for x, y in pairs.sibling_pairs:
        sibling = taxonomy.id_by_name[inventory.graph.names[y - pairs.sense_count]]
        assert set(taxonomy.parents[senses[x]]) & set(taxonomy.parents[sibling])
