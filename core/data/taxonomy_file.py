"""A user's taxonomy: an ontology, or a table of `child`, `parent` and optionally `gloss`."""

from collections import defaultdict
from pathlib import Path

from core.data.lexicon import Lexicon
from core.data.ontology.reader import is_ontology_file, read_ontology
from core.data.ontology.terms import Term, build_lexicon
from core.data.tables import Row, read_table
from core.data.taxonomy_checks import ROOT_HINT, check_roots
from core.utils.errors import InputError
from core.utils.text import to_nfc

STRAY_PUNCTUATION = ".,;: "


def read_taxonomy(path: Path) -> Lexicon:
    if is_ontology_file(path):
        return read_ontology(path)
    rows = list(read_table(path, required=("child", "parent"), optional=("gloss",)))
    if not rows:
        raise InputError(f"{path}: the taxonomy has no rows.")
    parents = _collect_parents(rows)
    _check_stray_lines(rows, parents)
    check_roots(path, rows, parents)
    glosses = _collect_glosses(rows)
    terms = {
        name: Term(own_parents, glosses.get(name, "")) for name, own_parents in parents.items()
    }
    return build_lexicon(path, terms, {})


def _get_child(row: Row) -> str:
    if not row.get_cell("child") and row.get_cell("parent"):
        raise InputError(
            f"{row.location}: `child` is empty. A root has an empty `parent` instead; are the two "
            "columns swapped?"
        )
    return to_nfc(row.require_cell("child"))


def _collect_parents(rows: list[Row]) -> dict[str, set[str]]:
    """A parent may differ in letter case from its own row, unless that is ambiguous."""
    children = set(map(_get_child, rows))
    child_by_stripped_name = {child.strip(STRAY_PUNCTUATION): child for child in sorted(children)}
    spellings = defaultdict(list)
    for child in children:
        spellings[child.casefold()].append(child)
    parents: dict[str, set[str]] = {child: set() for child in children}
    for row in rows:
        parent = to_nfc(row.get_cell("parent"))
        if parent and parent not in children:
            if similar := child_by_stripped_name.get(parent.strip(STRAY_PUNCTUATION)):
                raise InputError(
                    f"{row.location}: is the parent {parent!r} meant to be {similar!r}? {ROOT_HINT}"
                )
            matches = spellings.setdefault(parent.casefold(), [parent])
            if len(matches) > 1:
                raise InputError(
                    f"{row.location}: {parent} could be {' or '.join(sorted(matches))}."
                )
            parent = matches[0]
        if parent:
            parents[_get_child(row)].add(parent)
            parents.setdefault(parent, set())
    # A reflexive closure links each sense to itself. A self-link alone remains a cycle.
    for name in _list_linked_names(parents):
        parents[name].discard(name)
    return parents


def _list_linked_names(parents: dict[str, set[str]]) -> set[str]:
    """Return the names that have a parent or a child other than themselves."""
    return {name for c, names in parents.items() for p in names - {c} for name in (c, p)}


def _collect_glosses(rows: list[Row]) -> dict[str, str]:
    glosses: dict[str, str] = {}
    for row in rows:
        child, gloss = _get_child(row), to_nfc(row.get_cell("gloss"))
        if gloss and glosses.setdefault(child, gloss) != gloss:
            raise InputError(f"{row.location}: {child} already has another gloss.")
    return glosses


def _check_stray_lines(rows: list[Row], parents: dict[str, set[str]]) -> None:
    linked = _list_linked_names(parents)
    for row in rows:
        if "parent" not in row.cells and _get_child(row) not in linked:
            raise InputError(
                f"{row.location}: {row.get_cell('child')!r} has no `parent` and no children. If it "
                "is a sense, give it an empty parent; if not, remove the line."
            )
