"""What a model records of the data that it was built from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from core.data.dataset import Dataset
from core.utils.arrays import Array
from core.utils.text import normalize_sentence


@dataclass(frozen=True)
class Provenance:
    """Both arrays are empty in a model from an earlier release."""

    packed_taxonomy: Array
    """The entire taxonomy, including the senses that the model lacks."""
    text_hashes: Array
    """Of the sentences or terms that the model was trained or calibrated on."""

    @staticmethod
    def from_dataset(dataset: Dataset) -> "Provenance":
        rows = dataset.get_rows("train", "dev")
        texts = (dataset.texts[text_id] for text_id in np.unique(dataset.spans[rows, 0]))
        return Provenance(dataset.packed_taxonomy, np.unique(_hash_texts(texts)))

    def match_texts(self, texts: Iterable[str]) -> Array:
        """Return [text]: whether the model was built from it, in any spelling."""
        return np.isin(_hash_texts(texts), self.text_hashes)


def _hash_texts(texts: Iterable[str]) -> Array:
    keys = (normalize_sentence(text).encode() for text in texts)
    digests = (hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), np.int64)
