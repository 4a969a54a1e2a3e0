"""OBO files, parsed by fastobo.

It rejects a whole file for one malformed cross-reference, and published files have some. So it is
given only the clauses that are used, on their original lines.
"""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from core.data.ontology.terms import Term
from core.utils.errors import InputError

USED_CLAUSE = re.compile(r"(id|def|synonym|is_obsolete):|name:\s*[^\s!]")
QUOTED_CLAUSE = re.compile(
    r'(def|(?:exact_|related_)?synonym):\s*("(?:[^"\\]|\\.)*")\s*(EXACT|BROAD|NARROW)?'
)
QUALIFIERS = re.compile(r"\s\{[^{}=]*=[^{}]*\}\s*(!.*)?$")
OTHER_RELATIONS = ("relationship:", "intersection_of:", "union_of:", "disjoint_from:")
SYNONYM_SCOPES = ("EXACT", "RELATED")
"""A broad or narrow synonym names another concept."""


def parse_obo(text: str, source: object) -> tuple[dict[str, Term], int]:
    """Return the terms by identifier, and the number of relations other than `is_a`."""
    import fastobo

    lines = [line.strip() for line in text.split("\n")]
    document = "\n".join(_simplify_lines(lines)) + "\n"
    terms: dict[str, Term] = {}
    try:
        frames: Iterable[Any] = fastobo.iter(io.BytesIO(document.encode()), threads=1)
        for frame in frames:
            term = terms.setdefault(str(frame.id), Term())
            for clause in frame:
                match clause.raw_tag():
                    case "name":
                        term.label = clause.name
                    case "def":
                        term.gloss = clause.definition
                    case "is_a":
                        term.parents.add(str(clause.term))
                    case "is_obsolete":
                        term.is_obsolete = clause.obsolete
                    case "synonym" if clause.synonym.scope in SYNONYM_SCOPES:
                        term.synonyms.append(clause.synonym.desc)
    except SyntaxError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid OBO ({error.msg}).") from None
    return terms, sum(line.startswith(OTHER_RELATIONS) for line in lines)


def _simplify_lines(lines: list[str]) -> Iterator[str]:
    is_in_term = False
    for line in lines:
        if line.startswith("["):
            is_in_term = line.startswith("[Term]")
            yield "[Term]" * is_in_term
        else:
            yield _simplify_clause(line) if is_in_term else ""


def _simplify_clause(line: str) -> str:
    """Return an empty line for an unused clause, and drop a used one's cross-references."""
    if quoted := QUOTED_CLAUSE.match(line):
        tag, value, scope = quoted.groups()
        return f"def: {value} []" if tag == "def" else f"synonym: {value} {scope or 'RELATED'} []"
    if line.startswith("is_a:"):
        return line.partition("{")[0]
    # A chemical name may contain braces, which would start a list of qualifiers.
    return re.sub(r"(?<!\\)\{", r"\\{", QUALIFIERS.sub("", line)) if USED_CLAUSE.match(line) else ""
