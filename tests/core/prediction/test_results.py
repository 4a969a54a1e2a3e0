import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from core.prediction.results import format_prediction, format_tagged_word
from core.predictor import Predictor
from core.utils.errors import InputError
from tests.support.processes import run_module
from tests.support.toy_data import INSTRUMENTS, KITCHEN, write_rows


def test_sense_probabilities_sum_to_one_with_the_new_sense(kitchen_model):
    predictions = list(Predictor(kitchen_model).predict_file(KITCHEN / "sentences.csv"))
    assert {len(p.senses) for p in predictions} >= {0, 1, 2}
    for p in predictions:
        assert sum(dict(p.senses).values()) + p.new_probability == pytest.approx(1)
        assert p.senses[:1] == ([(p.sense, p.probability)] if p.sense else [])
        assert p.hypernym_probabilities == sorted(p.hypernym_probabilities, reverse=True)
        assert len(p.hypernym_probabilities) == 10 and 0 < sum(p.hypernym_probabilities) < 1


def test_embeddings_are_the_boxes_that_containment_is_computed_from(kitchen_model):
    import torch

    from core.geometry.boxes.gumbel import compute_log_containment

    model = Predictor(kitchen_model)
    assert (
        model.embeddings.shape == (len(model.sense_names), 16) and model.embeddings[:, 8:].min() > 0
    )
    apple, fruit = (
        torch.tensor(model.embeddings[model.sense_names.index(n)]) for n in ("apple", "fruit")
    )
    expected = [value.exp().item() for value in compute_log_containment(apple, fruit, 0.3)]
    actual = [
        model.compute_containment(parent="Fruit", child="apple"),
        model.compute_containment("apple", "fruit"),
    ]
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_an_unknown_senses_error_says_whether_the_taxonomy_has_it(kitchen_model):
    model = Predictor(kitchen_model)
    names = {
        row.partition(",")[0] for row in (KITCHEN / "taxonomy.csv").read_text().splitlines()[1:]
    }
    with pytest.raises(InputError, match="is in the taxonomy, but not in the model"):
        model.compute_containment("fruit", min(names - set(model.sense_names)))
    with pytest.raises(InputError, match=r"of the taxonomy\. Did you mean apple"):
        model.compute_containment("fruit", "aple")


@pytest.mark.parametrize("fixture", ["kitchen_model", "term_model"])
def test_a_file_of_terms_gives_what_predict_hypernyms_does(request, fixture, tmp_path):
    model = Predictor(request.getfixturevalue(fixture))
    terms = [["war drum", "a drum, for war"], ["yurt", ""]]
    path = write_rows(tmp_path / "terms.csv", "Word,Gloss", terms)
    for p, term in zip(model.predict_file(path), terms, strict=True):
        expected = model.predict_hypernyms(*term)
        assert (p.word, p.hypernyms, p.is_new) == (term[0], expected.hypernyms, True)
    first, second = (model.predict_hypernyms("yurt", g) for g in ("a drum", "a kind of fruit"))
    assert first.hypernym_probabilities != second.hypernym_probabilities


@pytest.mark.slow
def test_the_command_shows_names_beside_identifiers(term_model):
    arguments = "core.predict", term_model, "--word", "war drum", "--gloss", "A drum for war."
    assert re.search(r"hypernyms +INST:0042 \(drum\) 0\.\d\d, ", run_module(*arguments).stdout)
    assert json.loads(run_module(*arguments, "--json").stdout)["hypernym_labels"][0] == "drum"


def test_a_sense_without_examples_is_predicted_through_its_definition(prepare_run, export_run):
    model = Predictor(export_run(prepare_run(inventory="taxonomy")))
    inventory = model.model.inventory
    for lemma, sense, _ in inventory.entries[inventory.entry_counts == 0]:
        prediction = model.predict(word := inventory.lemmas[lemma].replace("_", " "), word)
        assert inventory.graph.names[sense] in dict(prediction.senses)
        assert (prediction.is_new, prediction.new_probability, prediction.hypernyms) == (
            False,
            0,
            [],
        )
    unknown = model.predict("A yurt.", "yurt")
    assert unknown.is_new and unknown.hypernyms and unknown.hypernym_probabilities is None


def test_a_known_term_is_not_its_own_hypernym(term_model):
    prediction = Predictor(term_model).predict_hypernyms("Drum")
    assert prediction.label == "drum" and prediction.sense not in prediction.hypernyms


def test_the_thesis_rule_has_no_probabilities(prepare_run, export_run):
    prediction = Predictor(export_run(prepare_run(rule="thesis"))).predict("A dish.", "dish")
    assert prediction.sense and prediction.probability is prediction.hypernym_probabilities is None


def test_line_breaks_in_users_text_start_no_output_line(kitchen_model):
    prediction = Predictor(kitchen_model).predict("An apple\n  sense  none\u2028x", "apple")
    prediction = replace(prediction, sense="a\nb\tc", gloss="d\r\ne")
    assert len(format_prediction(prediction).splitlines()) == 4
    assert re.fullmatch(r"3\t8\tapple\ta b c [^\t\n]*(\tnew)?", format_tagged_word(prediction))


def test_a_camel_case_label_is_found_in_text(prepare_term_run, export_run, tmp_path):
    (path := tmp_path / "a.obo").write_text(
        Path(INSTRUMENTS).read_text().replace("name: wind instrument", "name: WindInstrument")
    )
    model = Predictor(export_run(prepare_term_run(taxonomy=str(path))))
    assert model.predict("Two wind instruments.", "wind instrument").label == "WindInstrument"
