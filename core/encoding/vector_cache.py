"""The cache of a frozen encoder's output.

Entries are keyed by their tokens, not by a data set, so a sentence is encoded once for all studies.
They are written in shards, so an interruption loses seconds of work.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from core.encoding.packing import PackedBatch
from core.encoding.tokens import Tokens
from core.utils import cache
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array, concatenate_ranges, get_segment_ids
from core.utils.console import show_progress
from core.utils.files import write_atomically

if TYPE_CHECKING:
    from core.encoding.encoder import Encoder

SHARD_BYTES = 1 << 24
Shard = dict[str, Array]
"""The hashes under `keys`, and arrays with one row per hash."""
EncodedBatch = tuple[PackedBatch, dict[str, Array]]
BatchEncoder = Callable[["Encoder", Tokens, Array, bool], Iterator[EncodedBatch]]
"""`encode_batches`, or a function that runs it elsewhere."""


def encode_batches(
    encoder: "Encoder", tokens: Tokens, rows: Array, trunk_only: bool
) -> Iterator[EncodedBatch]:
    """Yield float16 outputs, computed on this process's GPU if it has one."""
    import torch

    from core.utils import hardware

    encoder.move_to_device(hardware.get_default_device()).eval()
    for batch in encoder.pack_batches(tokens, rows):
        with torch.inference_mode(), hardware.enable_autocast(encoder.device):
            if trunk_only:
                outputs = {"states": encoder.compute_trunk_states(tokens, batch)}
            else:
                outputs = encoder.encode_batch(tokens, batch)
        yield batch, {name: output.half().cpu().numpy() for name, output in outputs.items()}


def load_target_vectors(
    encoder_fingerprint: str,
    load_encoder: Callable[[], "Encoder"],
    tokens: Tokens,
    row_mask: Array,
    pooling: str,
    run_batches: BatchEncoder = encode_batches,
) -> Array:
    """Return float16 [target, width] for the first `len(row_mask)` targets."""
    hashes = tokens.hash_targets()

    def encode_missing(missing_rows: Array) -> Iterator[Shard]:
        windows = tokens.targets[:, 0]
        rows = np.flatnonzero(np.isin(windows, windows[missing_rows]))
        rows = rows[np.unique(hashes[rows], return_index=True)[1]]
        for batch, vectors in _run_encoder(run_batches, load_encoder(), tokens, rows, False):
            yield {"keys": hashes[rows[batch.target_indices]], **vectors}

    directory = cache.get_entry_path("vectors", encoder_fingerprint)
    return _read_or_encode(directory, hashes[: len(row_mask)], row_mask, pooling, encode_missing)


def load_trunk_states(
    encoder_fingerprint: str,
    encoder: "Encoder",
    tokens: Tokens,
    row_mask: Array,
    run_batches: BatchEncoder = encode_batches,
) -> Array:
    """Return float16 [token, width]: the output of the encoder's frozen lower layers."""
    windows = get_segment_ids(np.diff(tokens.starts))
    hashes = tokens.hash_windows()[windows] + np.arange(len(windows)) - tokens.starts[windows]

    def encode_missing(missing_tokens: Array) -> Iterator[Shard]:
        rows = np.flatnonzero(np.isin(tokens.targets[:, 0], windows[missing_tokens]))
        for batch, states in _run_encoder(run_batches, encoder, tokens, rows, True):
            yield {"keys": hashes[batch.token_indices], **states}

    directory = cache.get_entry_path("trunks", encoder_fingerprint, encoder.trunk_depth)
    token_mask = np.isin(windows, tokens.targets[np.flatnonzero(row_mask), 0])
    return _read_or_encode(directory, hashes, token_mask, "states", encode_missing)


def _run_encoder(
    run_batches: BatchEncoder, encoder: "Encoder", tokens: Tokens, rows: Array, trunk_only: bool
) -> Iterator[EncodedBatch]:
    windows = np.unique(tokens.targets[rows, 0])
    label = f"Encoding {len(windows):,} sentences" + " with the frozen layers" * trunk_only
    with show_progress(label, tokens.get_window_lengths(windows).sum()) as advance_progress:
        for batch, outputs in run_batches(encoder, tokens, rows, trunk_only):
            advance_progress(len(batch.token_indices))
            yield batch, outputs


def _read_or_encode(
    directory: Path,
    keys: Array,
    mask: Array,
    array_name: str,
    encode_missing: Callable[[Array], Iterable[Shard]],
) -> Array:
    """Return one row per key. Rows outside `mask` are zero."""
    order = np.argsort(keys)
    sorted_keys = keys[order]
    array: Array = np.zeros(0)
    is_missing = mask.copy()
    visited_paths: set[Path] = set()

    def copy_rows(shard: Shard) -> None:
        nonlocal array
        low, high = (np.searchsorted(sorted_keys, shard["keys"], s) for s in ("left", "right"))
        rows, shard_rows = order[concatenate_ranges(low, high - low)], get_segment_ids(high - low)
        rows, shard_rows = rows[is_missing[rows]], shard_rows[is_missing[rows]]
        if not array.size:
            array = np.zeros((len(keys), shard[array_name].shape[1]), np.float16)
        array[rows] = shard[array_name][shard_rows]
        is_missing[rows] = False

    def read_new_shards() -> None:
        for path in sorted(set(directory.glob("*.safetensors")) - visited_paths):
            visited_paths.add(path)
            if is_missing.any() and (archive := cache.read_entry(path)):
                copy_rows(archive.arrays)

    read_new_shards()
    if not is_missing.any():
        return array  # Without the lock, which a process encoding other sentences may hold.
    with cache.lock_entry(directory):
        read_new_shards()
        if is_missing.any():
            for shard in _merge_shards(encode_missing(np.flatnonzero(is_missing))):
                # Names sort in order of writing, so the first value stored for a key is read.
                path = directory / f"{time.time_ns()}.safetensors"
                write_atomically(path, ArrayArchive(shard).to_bytes())
                copy_rows(shard)
    return array


def _merge_shards(shards: Iterable[Shard]) -> Iterator[Shard]:
    """Concatenate small shards into ones of about SHARD_BYTES."""
    pending: list[Shard] = []

    def concatenate_pending() -> Shard:
        return {name: np.concatenate([shard[name] for shard in pending]) for name in pending[0]}

    for shard in shards:
        pending.append(shard)
        if sum(array.nbytes for shard in pending for array in shard.values()) > SHARD_BYTES:
            yield concatenate_pending()
            pending = []
    if pending:
        yield concatenate_pending()
