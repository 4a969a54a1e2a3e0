"""The built-in strategies and loss terms, and users' own, against their contracts."""

import pytest

from core.config.parsing import parse_settings
from core.config.registry import EXTRA_LOSSES, STRATEGIES, ComponentSpec
from core.config.settings import Settings
from core.geometry.losses import ContainmentLoss, ParentLoss, SenseLoss
from core.inference.model_directory import write_model_directory
from core.predictor import Predictor
from core.testing.episode_contracts import ALL_CHECKS, check_episode_files, load_check_inputs
from core.training.checkpoints import compute_run_key
from core.training.trainer import Trainer
from core.utils.errors import InputError
from tests.support.processes import run_module
from tests.support.toy_data import NEAREST, OWN_STRATEGY, VOLUME

STRATEGY_HEADER = """\
import numpy as np
from core.training.strategies import Strategy
class Own(Strategy):
    calls = []
    def choose_senses(self, targets, count, rng):
"""
LOSS_HEADER = """\
import torch
from core.geometry.losses import LossTerm
class Own(LossTerm):
    def compute_loss(self, episode):
"""


@pytest.fixture(scope="module")
def inputs():
    return load_check_inputs(None)


@pytest.fixture
def load_settings(tmp_path):
    def write_and_parse(setting, body):
        header = STRATEGY_HEADER if setting == "strategy" else LOSS_HEADER
        (tmp_path / "own.py").write_text(f"{header}        {body}\n")
        return parse_settings([f"{setting}={tmp_path}/own.py:Own"])[0]

    return write_and_parse


@pytest.mark.parametrize("strategy", [*STRATEGIES, NEAREST])
@pytest.mark.parametrize("check", ALL_CHECKS["strategy"])
def test_a_strategy_satisfies_the_contract(inputs, strategy, check):
    check(parse_settings([f"strategy={strategy}"])[0], inputs)


@pytest.mark.parametrize("term", [ContainmentLoss, ParentLoss, SenseLoss])
def test_a_built_in_term_satisfies_the_contract(inputs, monkeypatch, term):
    entries = {"term": ComponentSpec(name="term", implementation=term)}
    monkeypatch.setattr(EXTRA_LOSSES, "_entries", entries)
    for check in ALL_CHECKS["extra_loss"]:
        check(Settings(extra_loss="term", n_c=32), inputs)


@pytest.mark.parametrize("model", ["protobox", "cones", "gaussians"])
def test_the_example_term_satisfies_the_contract_with_each_geometry(inputs, model):
    for check in ALL_CHECKS["extra_loss"]:
        check(parse_settings([f"extra_loss={VOLUME}", f"model={model}", "n_c=32"])[0], inputs)


def test_each_example_has_at_most_30_lines():
    assert [len(p.read_text().splitlines()) <= 30 for p in OWN_STRATEGY.glob("*.py")] == [True] * 2


@pytest.mark.parametrize(
    ("setting", "body", "message"),
    [
        ("strategy", "return self.vector", "own.py, line 6: AttributeError"),
        ("strategy", "return rng.permutation(count)", "array of sense ids for each"),
        ("strategy", "return np.random.randint(500, size=(len(targets), 99))", "only from `rng`"),
        (
            "strategy",
            "self.calls.append(0); return [range(len(self.calls) * 20, 300)] * len(targets)",
            "keep no state",
        ),
        ("strategy", "return targets[:, None]", "S_r under another name"),
        ("extra_loss", "return episode.queries.sum(1)", "finite scalar tensor"),
        ("extra_loss", "return episode.queries.sum().item()", "finite scalar tensor"),
        ("extra_loss", "return episode.queries.detach().sum()", "would train nothing"),
        ("extra_loss", "return (0 * episode.queries).sqrt().sum()", "gradient is not finite"),
        (
            "extra_loss",
            "return episode.queries.sum()\n    layer = torch.nn.Linear(1, 1)",
            "layer has parameters",
        ),
    ],
)
def test_a_faulty_class_is_refused_with_the_cause(load_settings, inputs, setting, body, message):
    with pytest.raises(InputError, match=message):
        check_episode_files([load_settings(setting, body)], inputs.dataset)


def test_a_term_may_be_constant_in_some_steps_and_runs(load_settings, inputs):
    body = "is_used = self.settings.lr > 0.1 and 7 in episode.labels.query_senses\n"
    body += "        return episode.queries.mean() if is_used else torch.zeros(())"
    settings = load_settings("extra_loss", body)
    check_episode_files([settings, settings.model_copy(update={"lr": 1})], inputs.dataset)
    with pytest.raises(InputError, match="would train nothing"):
        check_episode_files([settings], inputs.dataset)


def test_a_class_of_another_kind_is_refused():
    with pytest.raises(InputError, match=r"strategy: volume\.py: has no subclass of Strategy"):
        parse_settings([f"strategy={VOLUME}"])


@pytest.fixture
def train_with(prepare_run):
    def run_one_epoch(*arguments):
        (own, _), (settings, inputs) = parse_settings([*arguments]), prepare_run(epochs=1)
        defaults = Settings().to_json()
        changes = {k: v for k, v in own.to_json().items() if v != defaults.get(k)}
        return Trainer(Settings(**settings.to_json() | changes), inputs).run_to_completion()

    return run_one_epoch


def test_a_term_reads_the_sense_ids_and_is_added_to_the_loss(train_with, tmp_path):
    body = "names = [self.graph.names[s] for s in episode.labels.query_senses]\n"
    body += "        return 0 * episode.queries.sum() + 7 * ('vegetable' in names)"
    (tmp_path / "own.py").write_text(f"{LOSS_HEADER}        {body}\n")
    expected, actual = train_with().metrics, train_with(f"extra_loss={tmp_path}/own.py:Own").metrics
    assert actual == pytest.approx(expected | {"train/loss": expected["train/loss"] + 1})


def test_a_strategy_gets_the_senses_vectors(prepare_run):
    settings, inputs = prepare_run()
    trainer = Trainer(settings, inputs)
    expected = trainer.builder.build_model().extractor.sense_vectors.directions.numpy()
    assert (trainer.loop.sampler.set_sampler.strategy.vectors == expected).all()


@pytest.mark.parametrize(
    ("component", "change"),
    [(f"strategy={NEAREST}", "cosine_noise=9"), (f"extra_loss={VOLUME}", "volume_weight=9")],
)
def test_a_class_and_its_settings_change_the_run(train_with, component, change):
    runs = [train_with(), train_with(component), train_with(component, change)]
    assert len({run.metrics["train/loss"] for run in runs}) == 3


def test_an_edited_file_is_another_run(load_settings, prepare_run):
    inputs = prepare_run()[1]
    bodies = "return [[1]] * len(targets)", "return [[2]] * len(targets)"
    assert len({compute_run_key(load_settings("strategy", b), inputs) for b in bodies}) == 2


def test_a_model_predicts_without_executing_its_strategy_or_term(train_with, tmp_path):
    model = train_with(f"strategy={NEAREST}", f"extra_loss={VOLUME}").model
    write_model_directory(tmp_path / "model", model.to_archive())
    assert {path.name for path in (tmp_path / "model").glob("*.py")} == {"nearest.py", "volume.py"}
    assert Predictor(tmp_path / "model").predict("Peel the apples.", "apples").sense == "apple"


@pytest.mark.slow
def test_the_commands_name_the_failed_checks(tmp_path):
    (tmp_path / "a.py").write_text(f"{LOSS_HEADER}        return episode.queries.exp().mean()\n")
    result = run_module("core.check_loss", "a.py:Own", cwd=tmp_path, status=1)
    assert "FAILED check_extreme_embeddings_stay_finite" in result.stdout
    assert "FAILED" not in run_module("core.check_strategy", NEAREST).stdout
