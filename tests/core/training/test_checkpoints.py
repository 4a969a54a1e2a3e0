from itertools import islice

import pytest

from core.config.settings import Settings
from core.testing.synthetic import create_frozen_inputs
from core.training.checkpoints import CheckpointFile, compute_run_key
from core.training.trainer import Trainer
from core.utils.files import StorageDirectory
from tests.support.toy_data import replace_dataset_fields


@pytest.fixture
def checkpoint_file(tmp_path):
    return CheckpointFile(StorageDirectory(str(tmp_path)), "run")


def get_result(settings, inputs, checkpoint_file=None):
    trainer = Trainer(settings, inputs, checkpoint_file)
    return trainer.run_to_completion().to_archive().to_bytes(), trainer.history


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"train_layers": 2},
        {"train_layers": "all"},
        {"model": "metricwsd"},
        {"model": "bert_nn"},
    ],
    ids=str,
)
def test_a_run_stopped_after_every_epoch_equals_an_uninterrupted_one(
    prepare_run, checkpoint_file, changes
):
    settings, inputs = prepare_run(refit=True, epochs=2, **changes)
    for run_phase in (Trainer.train_epochs, Trainer.refit_epochs):
        while list(islice(run_phase(Trainer(settings, inputs, checkpoint_file)), 1)):
            pass
    assert len(Trainer(settings, inputs, checkpoint_file).history) == settings.epoch_count
    assert get_result(settings, inputs, checkpoint_file) == get_result(settings, inputs)


def test_a_corrupt_checkpoint_or_another_runs_is_ignored(prepare_run, checkpoint_file, tmp_path):
    settings, inputs = prepare_run()
    expected = get_result(settings, inputs, checkpoint_file)
    assert Trainer(prepare_run(seed=1)[0], inputs, checkpoint_file).history == []
    data = bytearray((tmp_path / "run").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "run").write_bytes(data)
    assert Trainer(settings, inputs, checkpoint_file).history == []
    assert get_result(settings, inputs, checkpoint_file) == expected


@pytest.mark.parametrize(("rule", "is_same_run"), [("blend", True), ("discourse", False)])
def test_documents_change_the_run_key_only_if_they_are_used(rule, is_same_run):
    inputs = create_frozen_inputs(20, 600, 8)
    regrouped = replace_dataset_fields(inputs, document_ids=inputs.dataset.sense_ids)
    keys = {compute_run_key(Settings(rule=rule), x) for x in (inputs, regrouped)}
    assert (len(keys) == 1) == is_same_run


def test_a_new_component_that_a_run_does_not_use_leaves_its_key_unchanged(request):
    inputs = create_frozen_inputs(20, 600, 8)
    expected = compute_run_key(Settings(), inputs)
    request.getfixturevalue("toy_components")
    assert compute_run_key(Settings(concentration=False), inputs) == expected
    assert compute_run_key(Settings(concentration=True), inputs) != expected
