import json
import shutil

from core.predictor import Predictor
from tests.support.processes import run_module


def test_it_needs_no_study_library_and_exports_no_path(toy_settings, tmp_path):
    for name in ("ray", "optuna", "mlflow", "nltk"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    shutil.copy(toy_settings["train"], tmp_path / "here.csv")
    settings = [f"{name}={value}" for name, value in (toy_settings | {"train": "here.csv"}).items()]
    result = run_module("core.train", "--json", "--out", "model", "--set", *settings, cwd=tmp_path)
    assert 0 < json.loads(result.stdout)["metrics"]["test/hypernym/mrr"] <= 1
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()


def test_an_invalid_selection_metric_is_refused_before_any_download(tmp_path):
    env = {"PROTOBOX_CACHE": tmp_path}
    result = run_module("core.train", "--set", "select_by=test/wsd/accuracy", status=2, env=env)
    assert "must be a dev metric" in result.stderr and not any(tmp_path.iterdir())


def test_a_model_over_the_false_containment_limit_is_kept(toy_settings, tmp_path):
    settings = [f"{k}={v}" for k, v in (toy_settings | {"max_false_containment": 0}).items()]
    result = run_module("core.train", "--out", "model", "--set", *settings, cwd=tmp_path, status=1)
    assert "its model is kept in model" in " ".join(result.stderr.split())
    assert Predictor(tmp_path / "model").predict("Slice the apple.", "apple").sense
