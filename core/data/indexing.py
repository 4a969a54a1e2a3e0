"""From the subsets' examples to a Dataset's arrays."""

from collections.abc import Iterable

import numpy as np

from core.data.dataset import SUBSETS, Dataset
from core.data.examples import Example, get_document_ids
from core.data.lemmatizer import list_base_forms
from core.data.lexicon import Lexicon
from core.data.subsets import SubsetBuilder
from core.utils.arrays import Array


def index_examples(
    builder: SubsetBuilder, tagged: list[Example], other_senses: Iterable[int] = ()
) -> Dataset:
    """`tagged` has the sources' examples. The taxonomy also gets `other_senses`."""
    subsets, lexicon, root = builder.subsets, builder.lexicon, builder.root
    examples = [example for name in SUBSETS for example, _ in subsets[name]]
    senses = [sense for name in SUBSETS for _, sense in subsets[name]]
    extra_labels = [(row, sense) for row, e in enumerate(examples) for sense in e.other_senses]
    used_senses = {*senses, *other_senses, *(sense for _, sense in extra_labels)} - {root, -1}
    selected = [root, *sorted(used_senses, key=lexicon.taxonomy.names.__getitem__)]
    sense_ids = {sense: index for index, sense in enumerate(selected)} | {-1: -1}
    text_ids = {text: index for index, text in enumerate(dict.fromkeys(e.text for e in examples))}
    lemmas = {example.lemma for example in examples} | {
        lemma for lemma, _ in builder.listed_entries
    }
    lemma_ids = {lemma: index for index, lemma in enumerate(sorted(lemmas))}
    listed_entries = [(lemma_ids[lemma], sense_ids[s]) for lemma, s in builder.listed_entries]

    def get_spans(targets: list[Example]) -> Array:
        return np.array([(text_ids[e.text], e.start, e.end) for e in targets], int).reshape(-1, 3)

    with_keys = [example for example, _ in (*subsets["test"], *subsets["instances"])]
    if not all(any(label in lexicon.keys for label in example.labels) for example in with_keys):
        with_keys = []
    return Dataset(
        fingerprint="",
        taxonomy=lexicon.taxonomy.select_senses(selected),
        packed_taxonomy=lexicon.pack_links(),
        inventory_kind=builder.settings.inventory_kind,
        listed_entries=np.array(listed_entries, int).reshape(-1, 2),
        texts=list(text_ids),
        lemmas=list(lemma_ids),
        subset_ids=np.repeat(np.arange(len(SUBSETS)), [len(subsets[name]) for name in SUBSETS]),
        lemma_ids=np.array([lemma_ids[example.lemma] for example in examples]),
        word_forms=[example.word_form for example in examples],
        sense_ids=np.array([sense_ids[sense] for sense in senses]),
        extra_labels=np.array([(r, sense_ids[s]) for r, s in extra_labels], int).reshape(-1, 2),
        document_ids=get_document_ids([example.document for example in examples]),
        positions=np.array([example.position for example in examples]),
        spans=get_spans(examples),
        instance_ids=[example.id for example in examples],
        locations=[example.location for example in examples],
        context_targets=get_spans(
            [e for e in tagged if e.text in text_ids and e.pos in ("", "n", "v")]
        ),
        taxonomy_shape=lexicon.shape,
        skipped_counts={split: dict(counts) for split, counts in builder.skipped_counts.items()},
        gold_keys={}
        if builder.settings.is_tested_on_semcor
        else {e.id: e.labels for e in with_keys},
        wordnet_keys={
            e.word_form or e.lemma: _collect_sense_keys(e, lexicon, builder.pos or "n")
            for e in with_keys
        },
    )


def _collect_sense_keys(example: Example, lexicon: Lexicon, pos: str) -> dict[str, str]:
    """Return the keys of the word's senses by their names, in WordNet's order."""
    form, keys = example.word_form, dict[str, str]()
    for lemma in (form, *list_base_forms(form, pos)) if form else (example.lemma,):
        for key in lexicon.get_sense_keys(lemma, pos):
            keys.setdefault(lexicon.taxonomy.names[lexicon.keys[key]], key)
    return keys
