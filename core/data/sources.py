"""A source of examples, which is a public corpus or a user's file: reading and labelling it."""

import hashlib
from collections import defaultdict
from importlib import metadata
from pathlib import Path

from core.config.data_settings import FRAMEWORK_SETS, PUBLIC_CORPORA, SEMCOR, TERMS
from core.data import framework
from core.data.examples import Example, read_examples
from core.data.lemmatizer import get_dictionary_form, list_base_forms
from core.data.lexicon import Lexicon
from core.data.semcor import read_semcor
from core.utils.errors import InputError
from core.utils.hashing import hash_file
from core.utils.text import check_file, normalize_sentence

LabelledExamples = list[tuple[Example, int]]
"""Each example with its sense id in the lexicon, or -1."""


def is_table(source: str) -> bool:
    return source not in PUBLIC_CORPORA and Path(source).suffix.lower() != ".xml"


def hash_source(source: str, wsdeval: str | None) -> list[str]:
    if source in (SEMCOR, TERMS):
        return [source]
    if source in FRAMEWORK_SETS:
        files = framework.read_set_files(source, wsdeval)
        return [hashlib.sha256(data).hexdigest() for data in files]
    path = Path(source)
    check_file(path)
    paths = [path] if is_table(source) else [path, framework.find_key_file(path)]
    lemmatizers = map(metadata.version, ("lemminflect", "simplemma"))
    return [path.suffix.lower(), *map(hash_file, paths), *lemmatizers]


def read_source(source: str, wsdeval: str | None) -> list[Example]:
    if source == SEMCOR:
        return read_semcor()
    if source in FRAMEWORK_SETS:
        return framework.read_evaluation_set(source, wsdeval)
    return (read_examples if is_table(source) else framework.read_xml_corpus)(Path(source))


def resolve_labels(examples: list[Example], lexicon: Lexicon, strict: bool) -> LabelledExamples:
    """Take each example's first label that the lexicon has. With `strict`, none is an error."""
    labelled = []
    for position, example in enumerate(examples):
        sense = next((s for s in map(lexicon.find_sense, example.labels) if s is not None), -1)
        label = example.labels[0]
        if sense < 0 and strict and not lexicon.is_adjective_or_adverb(label):
            lexicon_name = "WordNet 3.0" if lexicon.keys else "the taxonomy"
            hint = lexicon.suggest_sense(label)
            raise InputError(
                f"{example.location}: the sense {label!r} is not in {lexicon_name}.{hint}"
            )
        labelled.append((example._replace(position=position), sense))
    return labelled


def merge_duplicates(corpus: LabelledExamples, subtree: set[int]) -> LabelledExamples:
    """Merge the rows of one occurrence into an example with all their senses under the root."""
    rows_by_occurrence = defaultdict(list)
    for e, sense in corpus:
        parts = e.text[: e.start], e.text[e.start : e.end], e.text[e.end :]
        rows_by_occurrence[e.document, *map(normalize_sentence, parts)].append((e, sense))
    merged = []
    for rows in rows_by_occurrence.values():
        example, first_sense = rows[0]
        if len(rows) == 1:
            merged.append(rows[0])
            continue
        sense, *others = sorted(subtree.intersection(s for _, s in rows)) or [first_sense]
        example = example._replace(
            labels=list(dict.fromkeys(label for e, _ in rows for label in e.labels)),
            other_senses=tuple(others),
            duplicate_count=len(rows) - 1,
        )
        merged.append((example, sense))
    return merged


def assign_lemmas(corpus: LabelledExamples, lexicon: Lexicon, pos: str | None) -> LabelledExamples:
    """Give training examples without a lemma one: `glasses` is `glass` if they share a sense.

    It reads the labels, so its result must never be the input of a prediction.
    """
    pairs = {(example.lemma, sense) for example, sense in corpus}
    forms = sorted({(e.word_form, sense) for e, sense in corpus if e.word_form})
    lemma_by_pair, base_by_form = {}, {form: get_dictionary_form(form, pos) for form, _ in forms}
    for form, sense in forms:
        if lexicon.has_sense(form, sense):
            lemma_by_pair[form, sense] = form
            continue
        for base in list_base_forms(form, pos):
            if (base, sense) in pairs or lexicon.has_sense(base, sense):
                lemma_by_pair[form, sense] = base_by_form[form] = base
                break

    def set_lemma(example: Example, sense: int) -> Example:
        if not (form := example.word_form):
            return example
        lemma = lemma_by_pair.get((form, sense)) or base_by_form[form]
        return example if lemma == example.lemma else example._replace(lemma=lemma)

    return [(set_lemma(example, sense), sense) for example, sense in corpus]
