"""Everything that a run reads, as plain arrays, so that it needs no corpus, cache or download."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from core.config.settings import INPUT_SETTINGS, Settings
from core.data.dataset import Dataset
from core.data.merged_targets import merge_targets
from core.data.wordnet import get_wordnet_cache_path
from core.encoding import vector_cache
from core.encoding.compatibility import load_encoder
from core.encoding.pretrained import EncoderFiles, fetch_encoder_files, serialize_model
from core.encoding.tokens import Tokens, tokenize_targets
from core.utils import cache
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array
from core.utils.errors import RunError
from core.utils.hashing import hash_values
from core.utils.text import ASCII_PUNCTUATION


@dataclass(frozen=True, kw_only=True)
class Inputs:
    dataset: Dataset
    encoder_fingerprint: str
    is_encoded: Array
    """[row]: whether it has a vector; see `Dataset.select_encoded_rows`."""
    vectors: Array
    """The frozen encoder's [target, width]."""
    target_indices: Array | None = None
    """[row]: its target in `vectors` and `tokens`, which folds share. None is the row itself."""

    # Only fine-tuning needs these.
    tokens: Tokens | None = None
    encoder_weights: ArrayArchive | None = None
    trunk_states: Array | None = None

    @cached_property
    def shared_results(self) -> dict[str, Any]:
        """A cache of results that the runs on these inputs in one process have in common."""
        return {}

    def find_targets(self, rows: Array) -> Array:
        return rows if self.target_indices is None else self.target_indices[rows]


def get_inputs_key(settings: Settings) -> str:
    """Runs with equal keys and an equal `dev_fold` can share their inputs."""
    return hash_values([getattr(settings, name) for name in INPUT_SETTINGS])


def prefetch_encoder(settings: Settings, revision: str | None = None) -> None:
    """If the corpora have yet to be downloaded, download the encoder meanwhile."""

    def fetch_ignoring_errors() -> None:
        with suppress(RunError):  # The later call in the foreground reports it.
            fetch_encoder_files(settings.encoder, revision)

    if not settings.taxonomy and not get_wordnet_cache_path().exists():
        threading.Thread(target=fetch_ignoring_errors, daemon=True).start()


def load_inputs(settings: Settings, dataset: Dataset, files: EncoderFiles | None = None) -> Inputs:
    return load_fold_inputs(settings, [dataset], files)[0]


def load_fold_inputs(
    settings: Settings,
    datasets: list[Dataset],
    files: EncoderFiles | None = None,
    run_batches: vector_cache.BatchEncoder = vector_cache.encode_batches,
) -> list[Inputs]:
    """Return those of each dev fold's data set. They share every large array."""
    files, targets = files or fetch_encoder_files(settings.encoder), merge_targets(datasets)

    def build_tokens() -> ArrayArchive:
        tokens = tokenize_targets(
            files.load_tokenizer(),
            targets.texts,
            targets.spans,
            targets.locations,
            settings.max_tokens,
        )
        return ArrayArchive(vars(tokens))

    fingerprint = files.fingerprint
    tokens_path = cache.get_entry_path(
        "tokens",
        fingerprint,
        *(dataset.get_fingerprint(with_documents=True) for dataset in datasets),
        settings.max_tokens,
        ASCII_PUNCTUATION,
    )
    tokens = Tokens(**cache.read_or_build_entry(tokens_path, build_tokens).arrays)
    encoder = (
        load_encoder(files, settings, settings.train_layers) if settings.train_layers else None
    )
    masks = [
        d.select_encoded_rows(settings.max_examples, settings.uses_documents) for d in datasets
    ]
    mask = np.zeros(len(targets.locations), bool)
    for indices, row_mask in zip(targets.indices, masks, strict=True):
        mask[indices[row_mask]] = True
    vectors = vector_cache.load_target_vectors(
        fingerprint,
        lambda: load_encoder(files, settings, 0),
        tokens,
        mask,
        settings.pooling,
        run_batches,
    )
    shared: dict[str, Any] = {"encoder_fingerprint": fingerprint, "vectors": vectors}
    if encoder is not None:
        if encoder.trunk_depth:
            shared["trunk_states"] = vector_cache.load_trunk_states(
                fingerprint, encoder, tokens, mask, run_batches
            )
        shared |= {"tokens": tokens, "encoder_weights": serialize_model(files.load_model())}
    return [
        Inputs(dataset=dataset, is_encoded=row_mask, target_indices=indices, **shared)
        for dataset, row_mask, indices in zip(datasets, masks, targets.indices, strict=True)
    ]
