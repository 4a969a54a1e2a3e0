"""Examples made from a taxonomy itself: its senses' names and definitions."""

from core.data.examples import Example
from core.data.lexicon import Lexicon
from core.data.splits import FOLD_COUNT, assign_round_robin
from core.data.taxonomy import VERB_ROOT, VIRTUAL_ROOT
from core.data.term_names import format_definition
from core.utils.errors import InputError
from core.utils.hashing import hash_values
from core.utils.text import normalize_sentence


def create_text_example(text: str, lemma: str, location: str, instance_id: str = "") -> Example:
    """Its target is the entire text."""
    return Example(instance_id, location, "", text, 0, len(text), lemma, [])


def list_defined_senses(lexicon: Lexicon, subtree: set[int]) -> list[int]:
    """A root that only joins several others has no definition."""
    return [
        s for s in sorted(subtree) if lexicon.taxonomy.names[s] not in (VIRTUAL_ROOT, VERB_ROOT)
    ]


def create_definition(lexicon: Lexicon, sense: int, with_synonyms: bool) -> Example:
    name = lexicon.taxonomy.names[sense]
    text, lemma = lexicon.format_definition(sense, with_synonyms), lexicon.list_lemmas(sense)[0]
    return create_text_example(text, lemma, f"the definition of {name}", name)


def create_names(lexicon: Lexicon, sense: int) -> list[Example]:
    """Return its name, then its synonyms, each alone."""
    name = lexicon.taxonomy.names[sense]
    return [
        create_text_example(format_definition(word, ""), lemma, f"a name of {name}", name)
        for word, lemma in zip(lexicon.words[sense], lexicon.list_lemmas(sense), strict=True)
    ]


def split_terms(
    lexicon: Lexicon, definitions: dict[int, Example], root: int, dev_fold: int
) -> dict[int, str]:
    """Return each term's split. Only leaves are held out, so train keeps every parent."""
    parents = lexicon.taxonomy.parents
    inner_senses = {root, *(parent for sense in definitions for parent in parents[sense])}
    keys = {s: hash_values(normalize_sentence(e.text)) for s, e in definitions.items()}
    inner_keys = {key for sense, key in keys.items() if sense in inner_senses}
    leaves = [
        sense
        for sense in definitions
        if keys[sense] not in inner_keys and any(parent in definitions for parent in parents[sense])
    ]
    if len(leaves) < FOLD_COUNT:
        raise InputError(
            f"taxonomy: without `train`, dev and test are held-out leaves. At least {FOLD_COUNT} "
            f"are needed, and {lexicon.taxonomy.format_sense(root)} has {len(leaves)}."
        )
    splits = assign_round_robin([keys[sense] for sense in leaves], ["dev", "test"], dev_fold)
    return dict.fromkeys(definitions, "train") | dict(zip(leaves, splits, strict=True))
