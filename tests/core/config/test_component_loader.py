"""A user's geometry file, without Ray."""

import json

import pytest
import torch

from core.config import component_loader
from core.config.parsing import parse_settings
from core.inference.model_directory import write_model_directory
from core.inference.network import create_geometry
from core.predictor import Predictor
from core.testing.contracts import run_check
from core.testing.geometry_contract import check_geometry_file, list_checks
from core.training.checkpoints import compute_run_key
from core.training.trainer import Trainer
from core.utils.errors import InputError
from tests.support.processes import run_module
from tests.support.toy_data import BALLS_SOURCE

BOXES = """\
from core.config.registry import SettingsModel
from core.geometry.boxes.geometry import BoxGeometry

class Balls(BoxGeometry):
"""


@pytest.fixture
def load_settings(tmp_path):
    def write_and_parse(source, *arguments):
        (tmp_path / "My Balls.py").write_bytes(source.encode())
        return parse_settings([f"model={tmp_path}/My Balls.py:Balls", *arguments])[0]

    return write_and_parse


def test_the_example_has_at_most_50_lines():
    assert len(BALLS_SOURCE.splitlines()) <= 50


def test_the_identity_is_the_content_and_not_the_encoding(load_settings, prepare_run):
    _, inputs = prepare_run()
    sources = BALLS_SOURCE, "\ufeff" + BALLS_SOURCE.replace("\n", "\r\n"), BALLS_SOURCE + "a = 1\n"
    clean, saved_on_windows, edited = (compute_run_key(load_settings(s), inputs) for s in sources)
    assert clean == saved_on_windows != edited


def test_a_declared_setting_is_typed_documented_and_read(load_settings):
    settings = load_settings(BALLS_SOURCE, "Ball-Temperature=2")
    assert create_geometry(settings).settings.ball_temperature == 2.0
    assert "falls off" in settings.geometry_file.descriptions["ball_temperature"]
    assert settings.is_applicable("ball_temperature") and not settings.is_applicable("gumbel_beta")
    with pytest.raises(InputError, match="ball_temperature: got 0, but it should be greater"):
        load_settings(BALLS_SOURCE, "ball_temperature=0")
    with pytest.raises(InputError, match="ball_temperature: no such setting"):
        parse_settings(["ball_temperature=2"])


def test_a_subclass_can_change_only_the_loss(load_settings, prepare_run):
    source = (
        BOXES + "    def compute_loss(self, *args):\n        return 1 + super().compute_loss(*args)"
    )
    user_settings, (boxes, inputs) = load_settings(source), prepare_run(epochs=1)
    assert user_settings.is_applicable("gumbel_beta")
    user_settings = boxes.model_copy(
        update={"model": user_settings.model, "geometry_file": user_settings.geometry_file}
    )
    expected, actual = (next(Trainer(s, inputs).train_epochs()) for s in (boxes, user_settings))
    assert actual == pytest.approx(expected | {"train/loss": expected["train/loss"] + 1})


def test_a_subclass_with_another_containment_does_not_inherit_the_kernels(load_settings):
    method = "    def compute_log_containment(self, x, y):\n"
    method += "        return super().compute_log_containment(2 * x, 2 * y)"
    settings = load_settings(BOXES + method)
    assert [run_check(check, settings) for check in list_checks(settings)[:-1]] == [None] * 11


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(:", "SyntaxError.*line 1"),
        ("\nimport no_such_package", "Balls.py, line 2: ModuleNotFoundError"),
        ("raise SystemExit", "line 1: SystemExit"),
        ("from helper import x", "imports the local module helper"),
        ("class Balls: pass", "no subclass of Geometry"),
        (BALLS_SOURCE.replace("class Balls", "class balls"), "Did you mean balls"),
        (BALLS_SOURCE.replace("compute_bounds", "bounds"), "must implement compute_bounds"),
        (BALLS_SOURCE.replace("(SettingsModel)", ""), "must subclass SettingsModel"),
        (BALLS_SOURCE.replace("Field(0.5, ", "Field("), "ball_temperature needs a default"),
        (BALLS_SOURCE.replace("ball_temperature", "lr"), "lr already exists"),
        (BALLS_SOURCE.replace("F.softplus", "F.softpuls"), "line 21: AttributeError"),
        (BALLS_SOURCE.replace("F.logsigmoid", "torch.sigmoid"), "log probability is above 0"),
        (
            BALLS_SOURCE.replace(".norm(dim=-1)", ".square().sum(-1).sqrt()"),
            "gradient is not finite",
        ),
        (BALLS_SOURCE.replace("ball_temperature", "epoch_count"), "epoch_count already exists"),
        (BOXES + "    episode_type = None", "but episode_type is None"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_file_is_refused_with_the_cause(load_settings, tmp_path, source, message):
    (tmp_path / "helper.py").write_text("x = 1")
    with pytest.raises(InputError, match=message):
        check_geometry_file(load_settings(source))


@pytest.mark.slow
def test_the_command_names_the_failed_checks(tmp_path):
    (tmp_path / "a.py").write_text(BALLS_SOURCE.replace("F.softplus", "torch.exp"))
    result = run_module("core.check_geometry", "a.py:Balls", cwd=tmp_path, status=1)
    assert "FAILED check_extreme_embeddings_stay_finite" in result.stdout
    assert "passed check_containment_is_a_probability" in result.stdout


def test_an_exported_model_executes_its_file_only_on_request(load_settings, prepare_run, tmp_path):
    marker, directory = tmp_path / "executed", tmp_path / "model"
    user_settings = load_settings(f"{BALLS_SOURCE}open({str(marker)!r}, 'w').close()\n")
    run = prepare_run(
        model=user_settings.model, geometry_file=user_settings.to_json()["geometry_file"]
    )
    model = Trainer(*run).run_to_completion().model
    write_model_directory(directory, model.to_archive())
    for path in (marker, tmp_path / "My Balls.py"):
        path.unlink()
    component_loader._execute_source.cache_clear()
    with pytest.raises(InputError, match=r"My Balls\.py.*--trust-code"):
        Predictor(directory)
    assert not marker.exists() and str(tmp_path / "My") not in json.dumps(user_settings.to_json())
    torch.testing.assert_close(
        Predictor(directory, trust_code=True).model.prototypes, model.prototypes
    )
    assert marker.exists()
    (directory / "My Balls.py").write_text(BALLS_SOURCE)
    with pytest.raises(InputError, match="differs from the file"):
        Predictor(directory, trust_code=True)
