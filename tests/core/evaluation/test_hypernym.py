from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given

from core.config.settings import Settings
from core.data.build import load_dataset
from core.data.inventory import Inventory
from core.data.taxonomy import build_incidence_matrix
from core.evaluation import hypernym
from core.evaluation.intervals import compute_values
from core.inference.calibration.labels import GoldLabels
from core.inference.queries import TaskPredictions
from tests.support.toy_data import create_taxonomy, generate_taxonomies


def test_accuracy_mrr_and_wu_palmer():
    gold = build_incidence_matrix([[2], [2, 3], [1]], 4)
    items = SimpleNamespace(
        inventory=SimpleNamespace(graph=create_taxonomy([[], [0], [1], [1]])),
        is_hypernym_item=np.array([1, 1, 0, 1], bool),
        labels=GoldLabels(senses=None, is_new=None, hypernyms=gold),
    )
    predictions = TaskPredictions(None, None, np.array([[2, 3], [1, 3], [0, -1]]))
    values = compute_values({m.name: m.compute_ratio(items, predictions) for m in hypernym.METRICS})
    assert values == pytest.approx(
        {"hypernym/accuracy": 1 / 3, "hypernym/mrr": 0.5}
        | dict.fromkeys(["hypernym/wu_palmer", "hypernym/wu_palmer_thesis"], (1.8 + 2 / 3) / 3)
    )


def test_only_the_thesis_formula_gives_different_senses_a_similarity_of_1():
    graph = create_taxonomy([[], [0], [1], [1], [0, 2]])
    pairs = np.array([2, 2, 0, 4]), np.array([3, 2, 2, 2])
    assert hypernym.compute_thesis_wu_palmer(graph, *pairs) == pytest.approx([4 / 6, 1, 2 / 4, 1])
    assert hypernym.compute_wu_palmer(graph, *pairs) == pytest.approx([4 / 6, 1, 2 / 4, 6 / 7])


@given(generate_taxonomies())
def test_wu_palmer_is_1_only_for_equal_senses_and_is_the_thesis_formula_on_a_tree(graph):
    a, b = np.divmod(np.arange(len(graph) ** 2), len(graph))
    assert ((hypernym.compute_wu_palmer(graph, a, b) == 1) == (a == b)).all()
    tree = create_taxonomy([parents[-1:] for parents in graph.parents])
    expected = hypernym.compute_thesis_wu_palmer(tree, a, b)
    assert hypernym.compute_wu_palmer(tree, a, b) == pytest.approx(expected)


@pytest.mark.slow
def test_only_the_thesis_formula_equates_child_and_scientist(user_cache):
    dataset = load_dataset(Settings(root="entity.n.01"))
    graph = Inventory.from_dataset(dataset, dataset.get_rows("train")).graph
    pair = [np.array([graph.id_by_name[name]]) for name in ("child.n.01", "scientist.n.01")]
    assert (
        hypernym.compute_wu_palmer(graph, *pair)
        < hypernym.compute_thesis_wu_palmer(graph, *pair)
        == 1
    )
