import pytest

from core.config.parsing import parse_settings
from core.config.registry import FEATURE_GROUPS, GEOMETRIES
from core.config.settings import PATH_SETTINGS, Settings, get_setting_fields
from core.evaluation.registry import FALSE_CONTAINMENT
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer
from core.utils.errors import InputError
from tests.support.toy_data import replace_dataset_fields

OTHER_VALUES = {
    "root": "food", "dev_fold": 1, "inventory": "taxonomy",
    "glosses": True, "max_tokens": 8, "pooling": "last", "train_layers": 2,
    "model": "metricwsd", "box_dim": 3, "gumbel_beta": 0.1, "hidden": 0, "dropout": 0,
    "strategy": "neighbors", "rivals": False, "n_c": 9, "n_s": 1, "n_q": 1,
    "targets_per_episode": 1, "negative_weight": None, "parent_weight": 0, "sense_weight": 0,
    "epochs": 2, "eval_every": 2, "lr": 0.01, "encoder_lr": 0.01, "lr_decay": False, "seed": 1,
    "beta": (0.1,), "prototype_examples": 1, "rule": "thesis", "select_by": FALSE_CONTAINMENT,
    "max_false_containment": 0, "refit": True, "max_examples": 1, "cone_aperture": 0.1,
    "cone_temperature": 1, "gaussian_threshold": 1, "gaussian_temperature": 1,
}  # fmt: skip
FLAGS = {spec.flag.name: spec.flag for spec in FEATURE_GROUPS.values() if spec.flag}
PREREQUISITES = {"encoder_lr": {"train_layers": 1}, "topics": {"rule": "discourse"}} | {
    name: {"model": spec.name} for spec in GEOMETRIES.values() for name in spec.setting_names
}


def get_results(settings, inputs):
    trainer = Trainer(settings, inputs)
    return trainer.run_to_completion().test.metrics, trainer.history


@pytest.mark.parametrize(
    "name", sorted(get_setting_fields().keys() - {*PATH_SETTINGS, "extra_loss"})
)
def test_every_setting_changes_the_results(prepare_run, name):
    """test_episode_contracts.py covers `extra_loss`, which needs a file."""
    value = not FLAGS[name].default if name in FLAGS else OTHER_VALUES[name]
    runs = [prepare_run(**PREREQUISITES.get(name, {}) | changes) for changes in ({}, {name: value})]
    if name in FLAGS:  # The kitchen has too few items, and a training document has no topic.
        inputs = create_frozen_inputs(600, 3000, 16)
        inputs = replace_dataset_fields(inputs, document_ids=inputs.dataset.subset_ids)
        runs = [(settings, inputs) for settings, _ in runs]
    assert runs[0][0].is_applicable(name)
    assert get_results(*runs[0]) != get_results(*runs[1])


@pytest.mark.parametrize(
    "base", [{"model": "metricwsd"}, {"model": "bert_nn"}, {"rule": "thesis", "hidden": 0}], ids=str
)
def test_settings_that_do_not_apply_change_nothing(prepare_run, base):
    settings, inputs = prepare_run(**base)
    values = OTHER_VALUES | {name: not flag.default for name, flag in FLAGS.items()}
    changes = {name: value for name, value in values.items() if not settings.is_applicable(name)}
    assert len(changes) > 3
    assert get_results(*prepare_run(**base | changes)) == get_results(settings, inputs)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"gumbel_beta": 0}, "gumbel_beta: got 0"),
        ({"topisc": False}, "Did you mean topics"),
        ({"model": "cubes"}, "one of protobox, cones, gaussians, metricwsd"),
        ({"strategy": "hard"}, "one of random, neighbors, FILE.py:Class"),
        ({"extra_loss": "volume"}, "one of null, FILE.py:Class"),
        ({"model": "bert_nn", "train_layers": 2}, "bert_nn is not trained"),
        ({"dev": "senseval2", "test": "senseval2"}, "both are 'senseval2'"),
    ],
)
def test_invalid_settings_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        Settings(**values)


def test_a_run_that_a_task_metric_selects_has_no_false_containment_limit():
    assert parse_settings([])[0].max_false_containment == 0.05
    assert parse_settings(["select_by=dev/wsd/accuracy"])[0].max_false_containment == 1
