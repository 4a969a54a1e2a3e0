"""OBO files, parsed by fastobo.

It rejects a whole file for one malformed cross-reference, and published files have some. So it is
given only the clauses that are used.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from core.data.ontology.terms import CONDITIONAL_AXIOMS, OTHER_RELATIONS, Term
from core.utils.errors import InputError

LINE = re.compile(r"\S.*")
USED_CLAUSE = re.compile(r"(id|def|synonym|is_obsolete):|name:\s*[^\s!]")
QUOTED_CLAUSE = re.compile(
    r'(def|(?:exact_|related_)?synonym):\s*("(?:[^"\\]|\\.)*+")\s*(EXACT|BROAD|NARROW)?'
)
REFERENCE_CLAUSE = re.compile(
    r"(is_a|equivalent_to|intersection_of|alt_id|replaced_by|relationship|union_of|disjoint_from):"
    r'([^{!]*)((?:"[^"]*"|[^!])*+)'
)
"""Its groups are the tag, the identifiers and the qualifiers."""
QUALIFIERS = re.compile(r"\s\{[^{}=]*=[^{}]*\}\s*(!.*)?$")
SYNONYM_SCOPES = ("EXACT", "RELATED")
"""A broad or narrow synonym names another concept."""


def parse_obo(text: str, source: object) -> tuple[dict[str, Term], Counter[str]]:
    """Return the terms by identifier, and the counts of skipped clauses."""
    import fastobo

    terms, skipped_counts = dict[str, Term](), Counter[str]()
    document = io.BytesIO()
    document.writelines(f"{line}\n".encode() for _, line in _select_lines(text, skipped_counts))
    document.seek(0)
    try:
        frames: Iterable[Any] = fastobo.iter(document, threads=1)
        for frame in frames:
            term = terms.setdefault(str(frame.id), Term())
            for clause in frame:
                _apply_clause(clause, term)
    except SyntaxError as error:
        offsets = [offset for offset, _ in _select_lines(text, Counter())]
        line_number = text.count("\n", 0, offsets[: error.lineno][-1]) + 1
        raise InputError(f"{source}, line {line_number}: not valid OBO ({error.msg}).") from None
    return terms, skipped_counts


def _apply_clause(clause: Any, term: Term) -> None:
    match clause.raw_tag():
        case "name":
            term.label = clause.name
        case "def":
            term.gloss = clause.definition
        case "is_a":
            term.parents.add(str(clause.term))
        case "equivalent_to":
            term.equivalents.add(str(clause.term))
        case "alt_id":
            term.aliases.add(str(clause.alt_id))
        case "replaced_by":
            term.replacements.add(str(clause.term))
        case "is_obsolete":
            term.is_obsolete = clause.obsolete
        case "synonym" if clause.synonym.scope in SYNONYM_SCOPES:
            term.synonyms.append(clause.synonym.desc)
            if clause.synonym.scope == "EXACT":
                term.aliases.add(clause.synonym.desc)


def _select_lines(text: str, skipped_counts: Counter[str]) -> Iterator[tuple[int, str]]:
    """Yield the offset and the simplified text of each used line."""
    is_in_term = False
    for match in LINE.finditer(text):
        if (line := match[0].rstrip()).startswith("["):
            if is_in_term := line.startswith("[Term]"):
                yield match.start(), "[Term]"
        elif is_in_term and (clause := _simplify_clause(line, skipped_counts)):
            yield match.start(), clause


def _simplify_clause(line: str, skipped_counts: Counter[str]) -> str:
    """Return an empty string for an unused clause, and drop a used one's cross-references."""
    if quoted := QUOTED_CLAUSE.match(line):
        tag, value, scope = quoted.groups()
        scope = scope or ("EXACT" if tag == "exact_synonym" else "RELATED")
        return f"def: {value} []" if tag == "def" else f"synonym: {value} {scope} []"
    if reference := REFERENCE_CLAUSE.match(line):
        tag, identifiers, qualifiers = reference.groups()
        has_one_identifier = len(identifiers.split()) == 1
        if "gci_" in qualifiers:
            skipped_counts[CONDITIONAL_AXIOMS] += 1
        elif tag == "is_a" or (tag == "intersection_of" and has_one_identifier):
            return f"is_a: {identifiers.strip()}"
        elif tag in ("equivalent_to", "alt_id", "replaced_by"):
            return f"{tag}: {identifiers.strip()}" if has_one_identifier else ""
        else:
            skipped_counts[OTHER_RELATIONS] += 1
        return ""
    # A chemical name may contain braces, which would start a list of qualifiers.
    return re.sub(r"(?<!\\)\{", r"\\{", QUALIFIERS.sub("", line)) if USED_CLAUSE.match(line) else ""
