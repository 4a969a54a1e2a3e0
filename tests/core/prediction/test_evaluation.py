import json

import pytest

from core.inference.model_directory import write_model_directory
from core.predictor import Predictor
from core.training.full_model import build_full_model
from core.training.trainer import Trainer
from core.utils.errors import InputError
from tests.support.processes import run_module
from tests.support.toy_data import write_rows

SEEN = "used_to_build_model"


@pytest.mark.parametrize("changes", [{}, {"rule": "discourse"}, {"inventory": "taxonomy"}], ids=str)
def test_the_whole_corpus_scores_as_its_test_split_did(
    prepare_run, corpus_with_documents, tmp_path, changes
):
    settings, inputs = prepare_run(train=corpus_with_documents, **changes)
    result = Trainer(settings, inputs).run_to_completion()
    write_model_directory(tmp_path / "tested", result.model.to_archive())
    actual = Predictor(tmp_path / "tested").evaluate_file(corpus_with_documents)
    assert actual.skipped == {SEEN: len(inputs.dataset.get_rows("train", "dev"))}
    assert len(actual.predictions) == len(inputs.dataset.get_rows("test"))
    for name, value in actual.metrics.items():
        if "calibration_error" not in name or not changes:
            assert value == pytest.approx(result.test.metrics[f"test/{name}"], abs=0.01), name
    assert "wsd/accuracy" in actual.metrics
    write_model_directory(tmp_path / "full", build_full_model(settings, result.model.to_archive()))
    with pytest.raises(InputError, match=r"no row can be scored .* --as-tested"):
        Predictor(tmp_path / "full").evaluate_file(corpus_with_documents)


def test_the_command_scores_new_terms_and_writes_each_prediction(term_model, tmp_path):
    rows = [[f"{kind} drum", "A drum.", "Drum"] for kind in ("war", "log", "toy", "oil", "tin")]
    rows += [["war drum", "A drum.", "INST:0004"], ["Guitar", "", "drum"]]
    rows += [["pianoforte", "A keyboard instrument whose hammers strike strings.", "drum"]]
    path = write_rows(tmp_path / "terms.csv", "word,gloss,parent", rows)
    output = run_module("core.evaluate", term_model, path, "--predictions", tmp_path / "out").stdout
    assert "Scored 5 items" in output and "used to build model: 2" in output and " to " in output
    first = json.loads((tmp_path / "out").read_text().splitlines()[0])
    assert (first["word"], first["gold_hypernyms"]) == ("war drum", ["INST:0004", "INST:0042"])
    assert first["hypernyms"] == Predictor(term_model).predict_hypernyms(*rows[0][:2]).hypernyms


def test_an_unknown_parent_is_named(kitchen_model, tmp_path):
    path = write_rows(tmp_path / "terms.csv", "word,gloss,parent", [["plum", "a fruit", "friut"]])
    with pytest.raises(InputError, match=r"line 2: the parent 'friut' .* Did you mean fruit"):
        Predictor(kitchen_model).evaluate_file(path)


def test_a_qualified_name_is_a_new_term_below_the_unqualified_one(term_model, tmp_path):
    model = Predictor(term_model)
    prediction = model.predict_hypernyms("drum (marching)", "A kind of drum.")
    assert prediction.hypernym_labels[0] == "drum" and prediction.sense is None
    assert "drum" not in model.predict_hypernyms("Drum", "A kind of drum.").hypernym_labels
    parent = "http://purl.obolibrary.org/obo/INST_0042"
    rows = [["drum (marching)", "", parent], ["drum", "", parent]]
    result = model.evaluate_file(write_rows(tmp_path / "terms.csv", "word,gloss,parent", rows))
    assert [item["word"] for item in result.predictions] == ["drum (marching)"]
    assert result.skipped == {SEEN: 1}
