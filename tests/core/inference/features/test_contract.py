"""What every feature group of the default inventory must satisfy."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from core.config.registry import FEATURE_GROUPS
from core.config.settings import Settings
from core.inference.model import SenseModel
from core.testing.synthetic import create_frozen_inputs
from core.training.model_builder import ModelBuilder
from core.training.trainer import Trainer
from tests.support.toy_data import replace_dataset_fields

CPU = torch.device("cpu")
GROUPS = [name for name, spec in FEATURE_GROUPS.items() if "training" in spec.inventory_kinds]
pytestmark = [
    pytest.mark.usefixtures("toy_components"),
    pytest.mark.parametrize("name", [*GROUPS, "concentration"]),
]


def create_settings(**changes):
    flags = {spec.flag.name: True for spec in FEATURE_GROUPS.values() if spec.flag}
    return Settings(rule="discourse", hidden=8, epochs=1, **flags | changes)


@pytest.fixture
def inputs():
    inputs = create_frozen_inputs(80, 600, 8)
    document_ids = 2 * inputs.dataset.subset_ids + np.arange(600) % 2
    return replace_dataset_fields(inputs, document_ids=document_ids)


@pytest.fixture
def trainer(toy_components, inputs):
    return Trainer(create_settings(), inputs, device=CPU)


def compute_group_features(model, name, queries):
    """Return the tables of this group alone, and the batch that they describe."""
    extractor = replace(model.extractor, states={name: model.extractor.states[name]})
    scorer = model.score_candidates(
        extractor.extract_features(queries, np.arange(len(queries.lemmas)))
    )
    return scorer.features, scorer.batch


def get_columns(model, name, queries):
    return {task: t.columns for task, t in compute_group_features(model, name, queries)[0].items()}


@pytest.mark.parametrize("case", ["dev", "no queries", "unknown lemmas", "two lemmas"])
def test_columns_are_finite_with_one_value_per_row(name, trainer, case):
    queries = trainer.builder.build_queries(
        trainer.dev_items.rows[: 0 if case == "no queries" else None]
    )
    if case == "unknown lemmas":
        queries = replace(queries, possible_lemmas=[("unknown",)] * len(queries.lemmas))
    if case == "two lemmas":
        lemmas = tuple(trainer.builder.inventory.lemmas[:2])
        queries = replace(queries, possible_lemmas=[lemmas] * len(queries.lemmas))
    features, batch = compute_group_features(trainer.builder.build_model(), name, queries)
    row_counts = {
        "wsd": len(batch.senses.sense_ids),
        "new_sense": len(batch.senses.query_indices),
        "hypernym": len(batch.hypernyms.sense_ids),
    }
    assert any(table.columns for table in features.values())
    for task, table in features.items():
        for values in table.columns.values():
            assert values.shape == (row_counts[task],) and np.isfinite(values).all()


def test_column_names_are_unique_and_priors_name_columns(name, trainer):
    model, queries = (
        trainer.builder.build_model(),
        trainer.builder.build_queries(trainer.dev_items.rows),
    )
    others = [
        get_columns(model, other, queries) for other in model.extractor.states if other != name
    ]
    for task, table in compute_group_features(model, name, queries)[0].items():
        other_names = {column for columns in others for column in columns[task]}
        assert not other_names & set(table.columns)
        assert set(table.priors) <= other_names | set(table.columns)


def test_a_stored_model_computes_the_same_columns(name, trainer):
    model = trainer.run_to_completion().model
    loaded = SenseModel.from_archive(model.to_archive(), CPU)
    queries = trainer.builder.build_queries(trainer.dev_items.rows)
    np.testing.assert_equal(get_columns(loaded, name, queries), get_columns(model, name, queries))


def test_columns_do_not_depend_on_other_documents_in_the_batch(name, trainer, inputs):
    model, rows = trainer.builder.build_model(), trainer.dev_items.rows
    is_first = inputs.dataset.document_ids[rows] == 2
    alone, together = (
        get_columns(model, name, trainer.builder.build_queries(selected))
        for selected in (rows[is_first], np.append(rows[is_first], rows[~is_first]))
    )
    for task, columns in alone.items():
        for column, values in columns.items():
            np.testing.assert_allclose(together[task][column][: len(values)], values, atol=1e-4)


def test_its_flag_disables_it(name, inputs):
    flag = FEATURE_GROUPS[name].flag
    settings = create_settings(**{flag.name: False} if flag else {})
    states = ModelBuilder(settings, inputs, CPU, ("train",)).build_model().extractor.states
    assert set(states) == {*GROUPS, "concentration"} - ({name} if flag else set())
