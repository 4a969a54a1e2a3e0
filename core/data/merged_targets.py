"""The distinct targets of several dev folds' data sets, so that each is encoded and stored once."""

from typing import NamedTuple

import numpy as np

from core.data.dataset import Dataset
from core.utils.arrays import Array


class MergedTargets(NamedTuple):
    texts: list[str]
    locations: list[str]
    """[target]. The first data set's rows are the first targets."""
    spans: Array
    """Those of the targets, then those of the texts' other tagged words."""
    indices: list[Array]
    """For each data set, each row's target."""


def merge_targets(datasets: list[Dataset]) -> MergedTargets:
    text_ids: dict[str, int] = {}
    index_by_span: dict[tuple[int, ...], int] = {}
    spans, locations, contexts, indices = list[tuple[int, ...]](), list[str](), [], []
    for dataset_index, dataset in enumerate(datasets):
        known_text_count, own_indices = len(text_ids), []
        ids = np.array([text_ids.setdefault(text, len(text_ids)) for text in dataset.texts])
        own_spans, own_contexts = (
            np.column_stack([ids[array[:, 0]], array[:, 1:]])
            for array in (dataset.spans, dataset.context_targets)
        )
        for span, location in zip(map(tuple, own_spans.tolist()), dataset.locations, strict=True):
            if not dataset_index or span not in index_by_span:
                index_by_span[span] = len(spans)
                spans.append(span)
                locations.append(location)
            own_indices.append(index_by_span[span])
        indices.append(np.array(own_indices))
        contexts.append(own_contexts[own_contexts[:, 0] >= known_text_count])
    return MergedTargets([*text_ids], locations, np.concatenate([spans, *contexts]), indices)
