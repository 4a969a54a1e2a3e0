"""The terms of a taxonomy file, which every reader returns, and their conversion to a Lexicon."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from core.data.lexicon import Lexicon
from core.data.taxonomy import VIRTUAL_ROOT, Taxonomy
from core.data.term_names import list_spellings
from core.utils.errors import InputError

OTHER_RELATIONS, CONDITIONAL_AXIOMS = "skipped_other_relations", "skipped_conditional_axioms"


@dataclass(slots=True)
class Term:
    parents: set[str] = field(default_factory=set)
    gloss: str = ""
    label: str = ""
    """Its name in words, if its key is an identifier such as CL:0000540."""
    is_label_derived: bool = False
    """Whether `label` is only the end of its IRI."""
    synonyms: list[str] = field(default_factory=list)
    aliases: set[str] = field(default_factory=set)
    """Other identifiers and exact synonyms, by which a user may refer to it."""
    equivalents: set[str] = field(default_factory=set)
    is_class: bool = True
    """A SKOS concept is not, so a cycle through it is an error instead of an equivalence."""
    is_obsolete: bool = False
    replacements: set[str] = field(default_factory=set)


def build_lexicon(path: Path, terms: dict[str, Term], skipped_counts: dict[str, int]) -> Lexicon:
    """Join several roots under one, and drop the links that others imply."""
    roots = [key for key, term in terms.items() if not term.parents]
    shape = {"nodes": len(terms), "roots": len(roots)}
    shape["definitions"] = sum(bool(term.gloss) for term in terms.values())
    if has_virtual_root := len(roots) != 1:
        for key in roots:
            terms[key].parents = {VIRTUAL_ROOT}
        terms, roots = terms | {VIRTUAL_ROOT: Term()}, [VIRTUAL_ROOT]
    names = sorted(terms)
    id_by_name, ordered = {name: i for i, name in enumerate(names)}, [terms[n] for n in names]
    labels = [term.label for term in ordered]
    taxonomy = Taxonomy(
        names=names,
        parents=[sorted(id_by_name[parent] for parent in term.parents) for term in ordered],
        glosses=[term.gloss for term in ordered],
        ids=names,
        labels=labels if any(labels) else [],
    )
    try:
        _ = taxonomy.topological_order
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    reduced = taxonomy.remove_implied_links()
    shape["depth"] = int(reduced.depths.max()) - has_virtual_root
    shape["implied_links"] = sum(map(len, taxonomy.parents)) - sum(map(len, reduced.parents))
    words, aliases = [], dict[str, list[int]]()
    for sense, (name, term) in enumerate(zip(names, ordered, strict=True)):
        spellings = [list_spellings(word) for word in (term.label or name, *term.synonyms)]
        words.append([*dict.fromkeys(chain(*spellings))])
        for alias in sorted({*map(str.casefold, term.aliases | {words[-1][0]})}):
            if alias != (term.label or name).casefold():
                aliases.setdefault(alias, []).append(sense)
    return Lexicon(reduced, roots[0], shape=shape | skipped_counts, words=words, aliases=aliases)
