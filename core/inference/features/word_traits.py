"""Lemma properties that predict new senses: names, compounds and long words seldom have one."""

import numpy as np
import torch

from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
    TrainingExamples,
)

TYPICAL_LENGTH, TYPICAL_SHARE = 7, 0.6
"""The columns are centred on these, so that their priors do not shift the bias."""
PRIORS = {"capitalization_rate": -0.5, "is_compound": -1.4, "log_length": -0.5, "entry_share": 1.3}
"""Mean weights of entity, artifact and living_thing. Entity's alone are too small in magnitude."""


class WordTraitFeatures(FeatureGroup):
    def fit_state(self, examples: TrainingExamples) -> State:
        """The share of each lemma's examples that are capitalised, except at a sentence's start."""
        is_example = ~examples.prototype_set.is_gloss
        is_capitalized = np.array(
            [start > 0 and text[start].isupper() for text, start, _ in examples.contexts]
        )
        lemma_ids = examples.inventory.entry_lemma_ids[examples.prototype_set.entry_ids[is_example]]
        rates = np.bincount(lemma_ids, is_capitalized[is_example]) / np.bincount(lemma_ids)
        return {"capitalization_rates": torch.as_tensor(rates).half()}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        inventory, lemma_ids = batch.inventory, batch.lemma_ids[batch.senses.query_indices]
        lemmas = [inventory.lemmas[lemma] for lemma in lemma_ids]
        # If a sense's examples are mostly of synonyms, even a correct match has a low cosine.
        shares = inventory.entry_counts / (inventory.example_counts[inventory.entry_sense_ids] + 1)
        columns = {
            "capitalization_rate": state["capitalization_rates"].cpu().numpy()[lemma_ids],
            "is_compound": np.array(["_" in lemma for lemma in lemmas], float),
            "log_length": np.log([max(len(lemma), 1) / TYPICAL_LENGTH for lemma in lemmas]),
            "entry_share": batch.senses.compute_max(shares[batch.senses.entry_ids]) - TYPICAL_SHARE,
        }
        return {"new_sense": FeatureTable(columns, PRIORS)}
