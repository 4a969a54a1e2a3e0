"""Synthetic inputs shaped like SemCor's, of any size, for machines without the corpora."""

import numpy as np

from core.data.dataset import Dataset
from core.data.taxonomy import Taxonomy
from core.training.inputs import Inputs


def create_frozen_inputs(sense_count: int, example_count: int, width: int = 768) -> Inputs:
    """Return a random tree with Zipfian counts, whose senses' vectors resemble their parents'."""
    rng = np.random.default_rng(0)
    parents: list[list[int]] = [[]] + [[int(rng.integers(i))] for i in range(1, sense_count)]
    means = rng.standard_normal((sense_count, width), np.float32)
    for sense in range(1, sense_count):
        means[sense] += 0.8 * means[parents[sense][0]]
    frequencies = 1 / (rng.permutation(sense_count) + 1)
    repeats = rng.choice(
        sense_count, example_count - sense_count, p=frequencies / frequencies.sum()
    )
    sense_ids = np.append(np.arange(sense_count), repeats)
    vectors = np.empty((example_count, width), np.float16)
    for rows in np.array_split(np.arange(example_count), -(-example_count // 4096)):
        noise = rng.standard_normal((len(rows), width), np.float32)
        vectors[rows] = means[sense_ids[rows]] + 2 * noise
    names, lemma_count = [f"sense{i}" for i in range(sense_count)], sense_count * 3 // 4
    dataset = Dataset(
        fingerprint=f"synthetic {sense_count} {example_count} {width}",
        taxonomy=Taxonomy(names, parents, [""] * sense_count, names),
        texts=["word"],
        lemmas=[f"word{i}" for i in range(lemma_count)],
        subset_ids=rng.choice(3, example_count, p=[0.75, 0.125, 0.125]),
        lemma_ids=rng.integers(lemma_count, size=sense_count)[sense_ids],
        word_forms=[""] * example_count,
        sense_ids=sense_ids,
        extra_labels=np.zeros((0, 2), int),
        positions=np.arange(example_count),
        document_ids=np.arange(example_count) // 500,
        spans=np.tile([0, 0, 4], (example_count, 1)),
        instance_ids=["synthetic"] * example_count,
        locations=["synthetic"] * example_count,
        context_targets=np.zeros((0, 3), int),
        taxonomy_shape={},
        skipped_counts={"train": {}, "dev": {}, "test": {}},
        gold_keys={},
        wordnet_keys={},
    )
    return Inputs(
        dataset=dataset,
        encoder_fingerprint="synthetic",
        is_encoded=dataset.select_encoded_rows(None),
        vectors=vectors,
    )
