"""Which of an ontology's identifiers name one term: replaced, alternative and equivalent ones."""

from collections import Counter

from scipy.sparse.csgraph import connected_components

from core.data.lexicon import shorten_obo_iri
from core.data.ontology.terms import Term
from core.data.taxonomy import build_incidence_matrix
from core.utils.text import to_nfc


def select_current_terms(terms: dict[str, Term]) -> tuple[dict[str, Term], dict[str, int]]:
    """Drop obsolete terms and links to other files, and merge equivalent terms. Also count them."""
    current = {key: term for key, term in sorted(terms.items()) if not term.is_obsolete}
    for key, replacement in _find_replacements(terms).items():
        current[replacement].aliases.add(key)
    for term in current.values():
        term.aliases |= term.equivalents
    # An `is_a` may use an alias, unless two terms have it.
    alias_counts = Counter(alias for term in current.values() for alias in term.aliases)
    key_by_id = {a: key for key, t in current.items() for a in t.aliases if alias_counts[a] == 1}
    key_by_id |= {key: key for key in current}
    counts = {
        "skipped_obsolete_terms": len(terms) - len(current),
        "skipped_links_to_missing_terms": 0,
    }
    for key, term in current.items():
        parents = [key_by_id.get(p) or key_by_id.get(shorten_obo_iri(p)) for p in term.parents]
        counts["skipped_links_to_missing_terms"] += parents.count(None)
        term.parents = set(filter(None, parents))
        term.aliases = {*map(_normalize_text, term.aliases)}
        term.gloss, term.label = _normalize_text(term.gloss), _normalize_text(term.label or key)
    merged = _merge_equivalent_terms(current)
    for term in merged.values():
        term.synonyms = sorted({*map(_normalize_text, term.synonyms)} - {term.label, ""})
    if len(merged) < len(current):
        counts["merged_equivalent_terms"] = len(current) - len(merged)
    return merged, counts


def _normalize_text(text: str) -> str:
    return " ".join(to_nfc(text).split())


def _find_replacements(terms: dict[str, Term]) -> dict[str, str]:
    """Return the current term of each obsolete one that a chain of single replacements leads to."""
    predecessors: dict[str, list[str]] = {}
    for key, term in terms.items():
        if term.is_obsolete and len(term.replacements) == 1:
            predecessors.setdefault(shorten_obo_iri(*term.replacements), []).append(key)
    replacements, stack = {}, [(key, key) for key, term in terms.items() if not term.is_obsolete]
    while stack:
        key, current_key = stack.pop()
        for predecessor in predecessors.pop(key, ()):
            replacements[predecessor] = current_key
            stack.append((predecessor, current_key))
    return replacements


def _merge_equivalent_terms(terms: dict[str, Term]) -> dict[str, Term]:
    """Classes on a cycle are equivalent. The first with a label and a gloss represents them."""
    index_by_key = {key: index for index, key in enumerate(terms)}
    edges = [[index_by_key[p] for p in t.parents] if t.is_class else [] for t in terms.values()]
    for index, term in enumerate(terms.values()):
        for other in (index_by_key[key] for key in term.equivalents if key in terms):
            edges[index].append(other)
            edges[other].append(index)
    matrix = build_incidence_matrix([sorted(set(row)) for row in edges], len(terms))
    components = connected_components(matrix, connection="strong")[1]
    first_keys: dict[int, str] = {}
    merged_keys = {
        key: first_keys.setdefault(components[index_by_key[key]], key)
        for key in sorted(
            terms, key=lambda key: (terms[key].is_label_derived, not terms[key].gloss)
        )
    }
    for key, term in terms.items():
        if (merged := terms[merged_keys[key]]) is not term:
            merged.parents |= term.parents
            merged.gloss = merged.gloss or term.gloss
            merged.synonyms += [term.label, *term.synonyms]
            merged.aliases |= {key, term.label, *term.aliases}
    for key in first_keys.values():
        terms[key].parents = {merged_keys[parent] for parent in terms[key].parents} - {key}
    return {key: terms[key] for key in first_keys.values()}
