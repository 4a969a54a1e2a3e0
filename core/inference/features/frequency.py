"""Training counts of senses, of lemmas and of lemma-sense pairs (entries)."""

import numpy as np

from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    State,
    TaskFeatures,
)

MIN_COUNT = 0.5
"""The count of an entry or a sense that only the taxonomy lists."""


class FrequencyFeatures(FeatureGroup):
    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        inventory, senses = batch.inventory, batch.senses
        entry_counts = inventory.entry_counts[senses.entry_ids].clip(min=MIN_COUNT)
        example_counts = inventory.example_counts[senses.sense_ids].clip(min=MIN_COUNT)
        wsd = {
            "log_entry_count": np.log(entry_counts),
            "log_sense_count": np.log(example_counts),
            "sense_rarity": example_counts**-0.5,
        }
        new_sense = {
            "bias": np.ones(len(senses.lengths)),
            "log_lemma_count": np.log(np.add.reduceat(entry_counts, senses.starts)),
            "log_polysemy": np.log(senses.lengths),
            "max_entry_rarity": senses.compute_max(entry_counts**-0.5),
        }
        # A root without examples has no prototype. This column replaces its geometry scores.
        has_no_examples = ~inventory.has_prototype[batch.hypernyms.sense_ids]
        return {
            "wsd": FeatureTable(wsd, {"log_sense_count": 1.1, "sense_rarity": 3.4}),
            "new_sense": FeatureTable(
                new_sense, {"log_lemma_count": -0.85, "log_polysemy": 0.9, "max_entry_rarity": -0.9}
            ),
            "hypernym": FeatureTable(
                {"has_no_examples": has_no_examples.astype(np.float32)}, {"has_no_examples": -3.0}
            ),
        }
