import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.taxonomy_file import read_taxonomy
from core.utils.errors import InputError
from tests.support.tables import FUZZED_TEXT, format_csv, write_table
from tests.support.toy_data import KITCHEN, generate_taxonomies


def test_a_taxonomy_may_have_several_parents_and_roots(tmp_path):
    path = write_table(
        tmp_path, "Child;Parent\npuppy;dog\npuppy;Young\nyoung;\ndog;animal\nanimal;\n"
    )
    taxonomy = read_taxonomy(path).taxonomy
    ancestors = taxonomy.ancestor_matrix[[taxonomy.id_by_name["puppy"]]].indices
    assert {taxonomy.names[s] for s in ancestors} == {"puppy", "dog", "young", "animal", "(root)"}


def test_a_root_with_children_needs_no_parent_cell(tmp_path):
    assert (
        read_taxonomy(write_table(tmp_path, "child,parent\nfood\nfruit,food\n")).default_root
        == "food"
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("food,\nfruit,food.\n", r"line 3: is the parent 'food\.' meant to be 'food'"),
        ("fruit,food\nThe end\n", "line 3: 'The end' has no `parent` and no children"),
        ("fruit,food\napple,fruit\norange,fuit\n", "line 4: .*'fuit' meant to be 'fruit'.* root"),
        ("apple,fruit\norange,Friut\npear,fruit\n", "line 3: .*'Friut' meant to be 'fruit'"),
        ("fruit,apple\nfruit,pear\nfood,fruit\n", r"swapped.* roots \(2.* leaves \(1.* intended"),
        ("food,\nfruit,food\nlime,froot\n", "line 4: .*'froot' has no row.* root"),
        ("a,a\nb,b\nc,c\na,b\na,c\n", "swapped"),
        (",food\nfood,fruit\n", "line 2: `child` is empty.* swapped"),
        ("A,A\nC,\n", "cycle: A -> A"),
        ("A,B\nB,A\nC,\n", r"cycle: (A -> B -> A|B -> A -> B)"),
    ],
)
def test_a_stray_root_or_a_cycle_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_taxonomy(write_table(tmp_path, "child,parent\n" + rows))


@pytest.mark.parametrize(
    "rows",
    [
        "fruit,food\napple,fruit\norange,fuit\nfuit,\nfood,\n",
        "fruit,apple\nfruit,pear\napple,\npear,\n",
        "dog,animal\nrose,plant\n",
        "a,group1\nb,group1\nc,group2\n",
        "fruits,fruit\ncod,fish\n",
        "犬,動物\n猫,動物\n桃,果物\n",
    ],
)
def test_intended_roots_are_accepted(tmp_path, rows):
    assert read_taxonomy(write_table(tmp_path, "child,parent\n" + rows)).shape["roots"] == 2


def test_the_shape_is_counted_without_the_virtual_root():
    expected = {"nodes": 32, "roots": 2, "definitions": 32, "depth": 3, "implied_links": 0}
    assert read_taxonomy(KITCHEN / "taxonomy.csv").shape == expected


@given(generate_taxonomies(), st.booleans())
def test_a_transitive_closure_is_read_as_its_direct_links(tmp_path, taxonomy, is_reflexive):
    def read_links(matrix):
        links = [(a, b) for a, b in zip(*matrix.nonzero(), strict=True) if is_reflexive or a != b]
        path = write_table(tmp_path, format_csv([("child", "parent"), *links]))
        return read_taxonomy(path).taxonomy

    direct = read_links(taxonomy.parent_matrix)
    assert read_links(taxonomy.ancestor_matrix) == direct
    assert direct.ancestor_matrix.nnz == taxonomy.ancestor_matrix.nnz


@given(FUZZED_TEXT)
def test_fuzzed_taxonomies_have_one_root_or_are_refused(tmp_path, body):
    with contextlib.suppress(InputError):
        taxonomy = read_taxonomy(write_table(tmp_path, "child,parent\n" + body)).taxonomy
        assert taxonomy.parents.count([]) == 1
