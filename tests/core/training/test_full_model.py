import numpy as np
import pytest
import torch

from core.config.settings import Settings
from core.inference.model import SenseModel
from core.training.full_model import build_full_model, list_omitted_splits
from core.training.trainer import Trainer
from tests.support.toy_data import read_kitchen_rows, write_rows


def list_senses(archive):
    inventory = SenseModel.from_archive(archive, torch.device("cpu")).inventory
    return {inventory.graph.names[sense] for sense in inventory.entry_sense_ids}


@pytest.mark.parametrize(
    "changes", [{}, {"refit": True, "glosses": True}, {"train_layers": 1, "epochs": 1}], ids=str
)
def test_it_has_every_sense_and_the_tested_weights(prepare_run, changes):
    settings, inputs = prepare_run(**changes)
    tested = Trainer(settings, inputs).run_to_completion().model.to_archive()
    full = build_full_model(settings, tested)
    assert list_senses(tested) < list_senses(full) == {row[2] for row in read_kitchen_rows()}
    np.testing.assert_equal(
        full.get_section("weights").arrays, tested.get_section("weights").arrays
    )
    assert full.metadata["calibration"] == tested.metadata["calibration"]


def test_it_has_a_sense_whose_only_sentence_repeats_a_training_sentence(prepare_run, tmp_path):
    rows = [row for row in read_kitchen_rows() if row[2] != "tea"]
    test_rows = [["Melt the butter in a wide pan.", "butter", "tea"], ["A pan.", "pan", "pan"]]
    settings, inputs = prepare_run(
        train=write_rows(tmp_path / "train.csv", "text,word,sense", rows),
        test=write_rows(tmp_path / "test.csv", "text,word,sense", test_rows),
    )
    tested = Trainer(settings, inputs).run_to_completion().model.to_archive()
    assert "tea" in list_senses(build_full_model(settings, tested))


def test_a_public_evaluation_set_is_never_added():
    assert list_omitted_splits(Settings(test="all")) == ("dev",)
    assert list_omitted_splits(Settings(dev="semeval2007", test="all")) == ()
