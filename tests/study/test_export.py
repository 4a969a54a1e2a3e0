import json
import sys
from dataclasses import asdict
from pathlib import Path

import mlflow
import pandas
import pytest

from core.predictor import Predictor
from core.utils.errors import InputError
from study.search.ranking import find_winner
from study.spaces.space_file import load_space
from study.tracking.sense_model_pyfunc import _load_pyfunc
from study.workflows.export import load_full_model, load_result
from tests.support.invariants import list_mlflow_runs, open_repository
from tests.support.processes import run_command, run_module
from tests.support.toy_data import read_kitchen_rows

LOAD_MLFLOW_MODEL = """
import sys
for name in ("study", "ray", "optuna", "nltk", "ruamel", "defusedxml", "matplotlib"):
    sys.modules[name] = None
import mlflow.pyfunc
model = mlflow.pyfunc.load_model(sys.argv[1])
import core
assert core.__file__.startswith(sys.argv[1]), core.__file__
print(model.predict({"text": "Peel the apples.", "word": "apple"}).to_json(orient="records"))
"""


@pytest.fixture(scope="module")
def directory(finished_store, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export") / "model"
    run_module("study.export", "toy", directory, "--store", finished_store)
    return directory


def test_the_winner_is_a_model_directory_a_space_and_an_mlflow_model(
    finished_store, directory, tmp_path
):
    winner = find_winner(open_repository(finished_store, "toy").list_trials()).trial
    assert load_space(directory / "space.yaml").build_settings({}) == winner.settings
    expected = asdict(Predictor(directory).predict("Peel the apples.", "apple"))
    assert expected["sense"] == "apple"

    (uri,) = {
        run.data.tags.get("winner_uri") for run in list_mlflow_runs(finished_store, "toy")
    } - {None}
    copy = Path(mlflow.artifacts.download_artifacts(uri, dst_path=tmp_path / "copy"))
    env = {"PYTHONPATH": "", "PROTOBOX_CACHE": tmp_path / "cache"}
    output = run_command(
        sys.executable, "-c", LOAD_MLFLOW_MODEL, copy, env=env, cwd=tmp_path
    ).stdout
    assert json.loads(output) == [
        json.loads(
            json.dumps(expected), parse_float=lambda text: pytest.approx(float(text), abs=1e-6)
        )
    ]
    assert not list(copy.rglob("*.pkl"))


def test_only_the_tested_model_lacks_the_held_out_senses(finished_store, directory, tmp_path):
    run_module("study.export", "toy", tmp_path / "tested", "--as-tested", "--store", finished_store)
    full, tested = (
        set(json.loads((path / "model.json").read_text())["inventory"]["graph"]["names"])
        for path in (directory, tmp_path / "tested")
    )
    assert tested < full == {"(root)", *(sense for *_, sense in read_kitchen_rows())}


def test_changed_data_never_enters_an_export(finished_store, capsys):
    repository = open_repository(finished_store, "toy")
    trial = find_winner(repository.list_trials()).trial
    result = load_result(repository, trial)
    repository.attributes["fingerprints"] = {"": "of other data"}
    assert load_full_model(repository, trial, result)  # The launch stored it.
    del result.metadata["full_model"]
    assert load_full_model(repository, trial, result) is None
    assert "lacks the senses that were held out" in capsys.readouterr().err


def test_the_mlflow_model_keeps_the_index_and_reads_rows_like_a_file(directory):
    model = _load_pyfunc(str(directory))
    frame = pandas.DataFrame(
        {
            "Text": ["Tea, more tea.", "Deux pommes.", "A knife."],
            "word": ["tea", "pommes", "knife"],
            "start": [10, None, None],
            "lemma": [None, "apple", None],
        },
        index=[7, 8, 9],
    ).sort_values("word")
    frame["sense"] = model.predict(frame)["sense"]
    assert frame["sense"].to_dict() == {7: "tea", 8: "apple", 9: "knife"}
    assert model.predict(frame.assign(extra=b"\xff").loc[9])["sense"].to_dict() == {9: "knife"}
    frame.loc[8, "word"] = "poire"
    with pytest.raises(InputError, match="row 8: 'poire' is not in the sentence"):
        model.predict(frame)
    with pytest.raises(InputError, match="row 9: `word` is missing"):
        model.predict(frame[["Text"]])
