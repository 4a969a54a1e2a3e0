from dataclasses import replace

import numpy as np
import torch

from core.config.settings import Settings
from core.data.dataset import SUBSETS
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer

SENSE_COUNT, WIDTH = 600, 16


def create_inputs(is_informative):
    """A definition's vector is a rotation of its sense's mean, so only a fitted map can use it."""
    inputs, rng = create_frozen_inputs(SENSE_COUNT, 3000, WIDTH), np.random.default_rng(0)
    dataset, senses = inputs.dataset, np.arange(SENSE_COUNT)
    means = rng.standard_normal((SENSE_COUNT, WIDTH))
    vectors = means[dataset.sense_ids] + 0.5 * rng.standard_normal(inputs.vectors.shape)
    rotation = np.linalg.qr(rng.standard_normal((WIDTH, WIDTH)))[0]
    definitions = (means if is_informative else rng.permutation(means)) @ rotation
    lemma_ids = senses // 3
    columns = {
        "subset_ids": np.repeat(
            [SUBSETS.index("glosses"), SUBSETS.index("definitions")], SENSE_COUNT
        ),
        "sense_ids": np.tile(senses, 2),
        "document_ids": np.full(2 * SENSE_COUNT, -1),
    }
    columns = {name: np.append(getattr(dataset, name), v) for name, v in columns.items()}
    row_count = len(columns["sense_ids"])
    # A fifth of the senses occur only in dev.
    columns["subset_ids"][np.flatnonzero(dataset.sense_ids % 5 == 4)] = SUBSETS.index("dev")
    dataset = replace(
        dataset,
        **columns,
        inventory_kind="taxonomy",
        listed_entries=np.column_stack([lemma_ids, senses]),
        lemma_ids=lemma_ids[columns["sense_ids"]],
        word_forms=[""] * row_count,
        positions=np.arange(row_count),
        spans=np.tile([0, 0, 4], (row_count, 1)),
    )
    vectors = np.concatenate([vectors, rng.standard_normal(means.shape), definitions])
    return replace(
        inputs,
        dataset=dataset,
        vectors=vectors.astype(np.float16),
        is_encoded=np.ones(row_count, bool),
    )


def test_definitions_disambiguate_senses_that_have_no_examples():
    def compute_accuracy(is_informative):
        settings = Settings(model="bert_nn", inventory="taxonomy")
        trainer = Trainer(settings, create_inputs(is_informative), device=torch.device("cpu"))
        return trainer.evaluate_dev()[1]["dev/wsd/accuracy_rare"]

    assert compute_accuracy(True) > max(0.95, compute_accuracy(False) + 0.02)
