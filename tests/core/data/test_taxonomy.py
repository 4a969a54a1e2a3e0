import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.toy_data import generate_taxonomies


@given(generate_taxonomies(), st.sets(st.integers(0, 11)))
def test_the_sense_graph_preserves_exactly_the_ancestor_relation(taxonomy, senses):
    selected = sorted({0} | senses & set(range(len(taxonomy))))
    expected = taxonomy.ancestor_matrix.toarray()[np.ix_(selected, selected)]
    assert (taxonomy.select_senses(selected).ancestor_matrix.toarray() == expected).all()
