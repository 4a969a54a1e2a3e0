import pytest

from core.config.settings import Settings
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer
from core.utils.errors import DivergenceError


def test_it_learns_the_hierarchy_and_the_senses():
    settings = Settings(epochs=25, targets_per_episode=16)
    first, *_, last = Trainer(settings, create_frozen_inputs(150, 1500, 128)).train_epochs()
    assert last["train/loss"] < first["train/loss"] / 2
    # An untrained head gives 0.02, 0.02 and 0.77.
    assert last[HIERARCHY_SCORE] > 0.4 and last[FALSE_CONTAINMENT] < 0.1
    assert last["dev/wsd/thesis_rule/accuracy"] > 0.9


def test_divergence_is_an_error(prepare_run):
    with pytest.raises(DivergenceError):
        Trainer(*prepare_run(lr=1e30)).run_to_completion()


def test_the_gloss_of_a_sense_that_occurs_only_in_dev_is_not_trained_on(prepare_run):
    with_glosses, without = (Trainer(*prepare_run(glosses=on)).builder for on in (True, False))
    dataset, rows = with_glosses.inputs.dataset, with_glosses.encoded_set.rows
    assert len(rows) > len(without.encoded_set.rows)
    training_senses = set(dataset.sense_ids[dataset.get_rows("train")])
    assert set(dataset.sense_ids[rows]) == training_senses
    assert training_senses < set(dataset.sense_ids[dataset.get_rows("glosses")])
