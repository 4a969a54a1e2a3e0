"""Helpers for the tests of tokenisation and encoding."""

import numpy as np

from core.encoding.tokens import tokenize_targets

TEXTS = [
    "The river bank",
    "The \u200b cafe\u0301 took place",
    "A bank [SEP] lends to unbankable people",
]
SPANS = np.array([[0, 10, 14], [1, 12, 22], [2, 2, 6], [2, 22, 32]])


def tokenize_spans(tokenizer, texts=TEXTS, spans=SPANS, max_tokens=128):
    locations = [f"id{index}" for index in range(len(spans))]
    return tokenize_targets(tokenizer, texts, np.array(spans), locations, max_tokens)


def get_subwords(tokenizer, tokens, target):
    window, start, end = tokens.targets[target]
    return [tokenizer.id_to_token(i) for i in tokens.ids[tokens.starts[window] :][start:end]]
