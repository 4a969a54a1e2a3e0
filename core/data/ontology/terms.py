"""The terms of a taxonomy file, which every reader returns, and their conversion to a Lexicon."""

from dataclasses import dataclass, field
from pathlib import Path

from core.data.lexicon import Lexicon
from core.data.taxonomy import VIRTUAL_ROOT, Taxonomy
from core.utils.errors import InputError
from core.utils.text import to_nfc


@dataclass(slots=True)
class Term:
    parents: set[str] = field(default_factory=set)
    gloss: str = ""
    label: str = ""
    """Its name in words, if its key is an identifier such as CL:0000540."""
    synonyms: list[str] = field(default_factory=list)
    is_obsolete: bool = False


def select_current_terms(terms: dict[str, Term]) -> tuple[dict[str, Term], dict[str, int]]:
    """Drop obsolete terms, and links to those or to terms of other files. Also count them."""
    current = {key: term for key, term in terms.items() if not term.is_obsolete}
    dangling_count = 0
    for key, term in current.items():
        term.parents.discard(key)
        dangling_count += sum(parent not in current for parent in term.parents)
        term.parents = {parent for parent in term.parents if parent in current}
        term.gloss, term.label = _normalize_text(term.gloss), _normalize_text(term.label or key)
        term.synonyms = sorted({*map(_normalize_text, term.synonyms)} - {term.label, ""})
    return current, {
        "skipped_obsolete_terms": len(terms) - len(current),
        "skipped_links_to_missing_terms": dangling_count,
    }


def _normalize_text(text: str) -> str:
    return " ".join(to_nfc(text).split())


def build_lexicon(path: Path, terms: dict[str, Term], skipped_counts: dict[str, int]) -> Lexicon:
    """Join several roots under one, and drop the links that others imply."""
    roots = [key for key, term in terms.items() if not term.parents]
    shape = {"nodes": len(terms), "roots": len(roots)}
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
    words = [
        [term.label or name, *term.synonyms] for name, term in zip(names, ordered, strict=True)
    ]
    return Lexicon(reduced, roots[0], shape=shape | skipped_counts, words=words)
