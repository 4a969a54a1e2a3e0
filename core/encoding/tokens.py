"""Token ids of the windows around targets, concatenated without padding."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from core.utils.arrays import Array
from core.utils.errors import InputError
from core.utils.text import ASCII_PUNCTUATION

if TYPE_CHECKING:
    from tokenizers import Tokenizer

BATCH_SIZE = 2048


@dataclass(frozen=True)
class Tokens:
    """A window is a sentence, or the part of a long sentence that surrounds a target."""

    ids: Array
    starts: Array
    """Window w is `ids[starts[w] : starts[w + 1]]`."""
    targets: Array
    """[target, (window, start token, end token)]"""

    def get_window_lengths(self, windows: Array) -> Array:
        return self.starts[windows + 1] - self.starts[windows]

    def hash_windows(self) -> Array:
        digests = (
            hashlib.blake2b(window.tobytes(), digest_size=8).digest()
            for window in np.split(self.ids, self.starts[1:-1])
        )
        return np.frombuffer(b"".join(digests), np.int64)

    def hash_targets(self) -> Array:
        """The hash depends only on the tokens and the span, so data sets share cache entries."""
        windows, starts, ends = self.targets.T
        return self.hash_windows()[windows] + (starts << 16) + ends


def tokenize_targets(
    tokenizer: "Tokenizer",
    texts: list[str],
    spans: Array,
    locations: Sequence[str],
    max_tokens: int,
) -> Tokens:
    """`locations` names the required spans, which come first, in error messages.

    Any further spans are optional, and are kept only if they fall in a required span's window.
    """
    spans_by_text: list[list[tuple[int, int, int]]] = [[] for _ in texts]
    for target, (text, start, end) in enumerate(spans.tolist()):
        spans_by_text[text].append((target, start, end))
    texts = [text.translate(ASCII_PUNCTUATION) for text in texts]
    encodings = chain.from_iterable(
        tokenizer.encode_batch(texts[i : i + BATCH_SIZE]) for i in range(0, len(texts), BATCH_SIZE)
    )
    window_ids: dict[tuple[int, ...], int] = {}
    targets = np.full((len(spans), 3), -1)
    for encoding, text_spans in zip(encodings, spans_by_text, strict=True):
        ids, offsets = encoding.ids, encoding.offsets
        # The body is the sentence without its special tokens, from `low` up to `high`.
        body = [i for i, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        low, high = (body[0], body[-1] + 1) if body else (0, 0)
        capacity = max_tokens - (len(ids) - len(body))
        for target, start, end in text_spans:
            start_token = bisect_right(offsets, start, low, high, key=lambda span: span[1])
            end_token = bisect_left(offsets, end, low, high, key=lambda span: span[0])
            end_token = min(end_token, start_token + capacity)
            is_required = target < len(locations)
            if start_token >= end_token:
                if is_required:
                    raise InputError(f"{locations[target]}: the encoder has no token for the word.")
                continue
            left = max(low, min((start_token + end_token - capacity) // 2, high - capacity))
            window = (*ids[:low], *ids[left : min(left + capacity, high)], *ids[high:])
            if is_required or window in window_ids:
                window_id = window_ids.setdefault(window, len(window_ids))
                targets[target] = window_id, start_token - left + low, end_token - left + low
    return Tokens(
        ids=np.fromiter(chain.from_iterable(window_ids), np.int32),
        starts=np.cumsum([0, *map(len, window_ids)]),
        targets=targets[targets[:, 0] >= 0],
    )
