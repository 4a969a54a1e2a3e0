import numpy as np
import pytest
import torch

from core.data.inventory import Inventory
from core.data.term_index import MATCH_COLUMNS, get_term_index, split_words
from core.inference.features.term_columns import TermBatch, _compute_columns
from core.inference.features.term_ranker import compute_ranker_logits, fit_ranker
from core.training.model_builder import ModelBuilder


@pytest.fixture(scope="module")
def model(prepare_term_run):
    return ModelBuilder(*prepare_term_run(), torch.device("cpu"), ("train",)).build_model()


def test_names_are_matched_in_any_inflection_but_not_inside_the_terms_own_name(model):
    graph = model.inventory.graph
    matches = get_term_index(model.inventory).match_names(
        "drum_guitar", "drum guitar: Unlike pianofortes, a drum guitar is one of the flutes."
    )
    flags = {
        graph.get_label(sense): {name for name, v in zip(MATCH_COLUMNS[:4], row, strict=False) if v}
        for sense, row in matches.items()
    }
    assert flags == {
        "drum": {"is_in_name"},
        "guitar": {"is_in_name", "ends_name", "is_longest_suffix"},
        "piano": {"is_in_gloss"},
        "flute": {"is_in_gloss"},
    }


def test_a_held_out_leaf_has_the_columns_that_it_would_have_as_a_new_term(model):
    """Except the TF-IDF weights, which count it."""
    inventory, index = model.inventory, get_term_index(model.inventory)
    state = {name: tensor.float() for name, tensor in model.extractor.states["terms"].items()}
    leaf = int(np.argmin(inventory.child_counts))
    others = np.delete(np.arange(len(inventory.graph)), leaf)
    entries = inventory.entries[inventory.entry_sense_ids != leaf].copy()
    entries[:, 1] = np.searchsorted(others, entries[:, 1])
    reduced = Inventory(inventory.graph.select_senses(others.tolist()), inventory.lemmas, entries)
    query = {
        "names": [index.names[leaf]],
        "definitions": [index.definitions[leaf]],
        "name_vectors": state["names"][[leaf]],
        "definition_vectors": state["definitions"][[leaf]],
    }
    held_out = TermBatch(own_senses=np.array([leaf]), **query)
    actual = _compute_columns(state, inventory, held_out, slice(None), others[None])
    state = {name: state[name][others] for name in ("names", "definitions")}
    candidates = np.arange(len(others))[None]
    expected = _compute_columns(
        state, reduced, TermBatch(own_senses=np.array([-1]), **query), slice(None), candidates
    )
    for name in expected:
        if not name.startswith(("name_ngrams", "gloss_words", "name_coverage")):
            np.testing.assert_allclose(actual[name], expected[name], atol=1e-4, err_msg=name)


def test_the_ranker_learns_an_interaction_that_is_not_linear():
    features = np.random.default_rng(0).standard_normal((4000, 5, 2), np.float32)
    best = features.prod(2).argmax(1)
    state = fit_ranker(features[:3000], np.eye(5, dtype=bool)[best[:3000]])
    predicted = compute_ranker_logits(state, torch.tensor(features[3000:])).argmax(1).numpy()
    assert (predicted == best[3000:]).mean() > 0.7


def test_words_keep_their_combining_marks():
    assert split_words("किताब, 白猫 B-cells") == ("किताब", "白", "猫", "b", "cell")
