"""Reading a labelled set as the test split of an exported model."""

from dataclasses import replace
from pathlib import Path

from core.config.data_settings import SEMCOR
from core.data import terms
from core.data.dataset import Dataset
from core.data.indexing import index_examples
from core.data.lexicon import Lexicon
from core.data.sources import is_table, merge_duplicates, read_source, resolve_labels
from core.data.subsets import SubsetBuilder
from core.data.tables import read_table
from core.data.taxonomy import Taxonomy
from core.data.term_names import format_definition, format_name, get_term_lemma, normalize_name
from core.data.wordnet import load_wordnet
from core.inference.candidates import find_sense_candidates
from core.inference.model import SenseModel
from core.prediction.targets import GLOSS_COLUMNS, get_gloss
from core.utils.errors import InputError
from core.utils.text import normalize_sentence, to_nfc

SEEN_REASON = "used_to_build_model"


def read_labelled_set(model: SenseModel, source: str, wsdeval: str | None) -> Dataset:
    """`source` is as the setting `test`, or a table of new terms: `word`, `gloss` and `parent`."""
    lexicon = load_wordnet() if model.inventory.graph.get_pos(0) else model.lexicon
    has_terms = is_table(source) and _has_term_columns(Path(source))
    if not has_terms and model.inventory.kind == "terms":
        raise InputError(f"{source}: a model of terms needs the columns word, gloss and parent.")
    builder = (
        _read_terms(model, source, lexicon)
        if has_terms
        else _read_examples(model, source, lexicon, wsdeval)
    )
    if not builder.subsets["test"]:
        counts = ", ".join(
            f"{k.replace('_', ' ')}: {n}" for k, n in builder.skipped_counts["test"].items()
        )
        hint = " Export the model with --as-tested to score its test split."
        raise InputError(
            f"{source}: no row can be scored ({counts or 'it is empty'})."
            + hint * bool(builder.skipped_counts["test"][SEEN_REASON])
        )
    builder.lemmatize_subsets(set(model.inventory.lemmas))
    model_senses = (lexicon.taxonomy.id_by_name[name] for name in model.inventory.graph.names)
    return index_examples(builder, [], model_senses)


def _has_term_columns(path: Path) -> bool:
    row = next(read_table(path, ("word",), ("sense", "parent")), None)
    return row is not None and "parent" in row.cells and "sense" not in row.cells


def _create_builder(model: SenseModel, source: str, lexicon: Lexicon) -> SubsetBuilder:
    root = lexicon.taxonomy.id_by_name[model.inventory.graph.names[0]]
    return SubsetBuilder(model.settings.model_copy(update={"test": source}), lexicon, root)


def _read_examples(
    model: SenseModel, source: str, lexicon: Lexicon, wsdeval: str | None
) -> SubsetBuilder:
    builder = _create_builder(model, source, lexicon)
    corpus = resolve_labels(read_source(source, wsdeval), lexicon, strict=source != SEMCOR)
    corpus = merge_duplicates(corpus, builder.subtree) if is_table(source) else corpus
    is_seen = model.provenance.match_texts(example.text for example, _ in corpus)
    builder.add_split("test", [row for row, seen in zip(corpus, is_seen, strict=True) if not seen])
    builder.skipped_counts["test"].update([SEEN_REASON] * int(is_seen.sum()))
    return builder


def _has_term(model: SenseModel, name: str, gloss: str) -> bool:
    """Return whether a sense with this name and gloss was one of the model's examples."""
    inventory = model.inventory
    senses = [
        sense
        for sense in find_sense_candidates(inventory, [(inventory.lemmatize_term(name),)]).sense_ids
        # `dog (working)` has the lemma `dog`, but is another term.
        if normalize_name(label := inventory.graph.get_label(sense)) == normalize_name(name)
        or get_term_lemma(label) != get_term_lemma(name)
        or inventory.kind != "terms"
    ]
    if not gloss:
        return inventory.kind == "terms" and len(senses) > 0
    glosses = {normalize_sentence(inventory.graph.glosses[sense]) for sense in senses}
    return (model.settings.glosses or inventory.kind != "training") and normalize_sentence(
        gloss
    ) in glosses


def _read_terms(model: SenseModel, source: str, lexicon: Lexicon) -> SubsetBuilder:
    """Each term becomes a new leaf of the taxonomy. It has a row for each of its parents."""
    examples, parents = {}, dict[tuple[str, str], set[int]]()
    for number, row in enumerate(read_table(Path(source), ("word", "parent"), GLOSS_COLUMNS), 1):
        word, parent_name = to_nfc(row.require_cell("word")), to_nfc(row.require_cell("parent"))
        if (parent := lexicon.find_sense(parent_name)) is None:
            hint = lexicon.suggest_sense(parent_name)
            raise InputError(
                f"{row.location}: the parent {parent_name!r} is not in the taxonomy.{hint}"
            )
        if (key := (format_name(word), get_gloss(row))) not in examples:
            text, lemma = format_definition(*key), model.inventory.lemmatize_term(word)
            examples[key] = terms.create_text_example(text, lemma, row.location, f"row{number}")
        parents.setdefault(key, set()).add(parent)
    base, names = lexicon.taxonomy, [f"(new term, {example.id})" for example in examples.values()]
    taxonomy = Taxonomy(
        base.names + names,
        base.parents + [sorted(own_parents) for own_parents in parents.values()],
        base.glosses + [""] * len(names),
        base.ids + names,
    )
    builder = _create_builder(model, source, replace(lexicon, taxonomy=taxonomy))
    is_seen = model.provenance.match_texts(example.text for example in examples.values())
    for index, ((word, gloss), example) in enumerate(examples.items()):
        sense, name = len(base) + index, example._replace(end=len(word))
        if is_seen[index] or _has_term(model, word, gloss):
            builder.skipped_counts["test"][SEEN_REASON] += 1
        elif sense not in builder.subtree:
            builder.skipped_counts["test"]["outside_root"] += 1
        elif model.inventory.kind == "terms":
            builder.subsets["test"].append((example, sense))
            builder.subsets["glosses"].append((name._replace(text=name.text[: name.end]), sense))
        else:
            builder.subsets["test"].append((name, sense))
    return builder
