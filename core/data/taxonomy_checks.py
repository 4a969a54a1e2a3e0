"""Mistakes in a taxonomy file that still give a valid graph: swapped columns, misspelt parents.

Both create roots that have no row of their own, so such a row states that a root is intended.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path

from core.data.tables import Row
from core.utils.errors import InputError, suggest_name
from core.utils.text import to_nfc

ROOT_HINT = "If it is a root, give it a row of its own with an empty parent."
MIN_NAME_LENGTH, MAX_NAME_LENGTH = 4, 100
"""Only these names are checked for spelling. Most shorter ones are one edit from another word."""


def check_roots(path: Path, rows: list[Row], parents: dict[str, set[str]]) -> None:
    declared = {to_nfc(row.get_cell("child")) for row in rows if not row.get_cell("parent")}
    roots = sorted(name for name, own_parents in parents.items() if not own_parents)
    undeclared_roots = [name for name in roots if name not in declared]
    leaf_count = len(parents.keys() - set().union(*parents.values()))
    if len(undeclared_roots) > max(leaf_count, 1):
        raise InputError(
            f"{path}: `child` and `parent` seem to be swapped, because the taxonomy has more roots "
            f"({len(roots)}, such as {undeclared_roots[0]!r}) than leaves ({leaf_count}). Swap the "
            "two names in the header or, if this is intended, give each root a row with an empty "
            "parent."
        )
    if len(roots) < 2 or not undeclared_roots:
        return
    root, similar = _find_misspelling(undeclared_roots, parents) or (undeclared_roots[0], None)
    if similar:
        problem = f"is the parent {root!r} meant to be {similar!r}?"
    elif len(undeclared_roots) < len(roots):
        hint = suggest_name(root, parents.keys() - {root})
        problem = f"the parent {root!r} has no row, unlike the other roots.{hint}"
    else:
        return
    location = next((row.location for row in rows if to_nfc(row.get_cell("parent")) == root), path)
    raise InputError(f"{location}: {problem} {ROOT_HINT}")


def _find_misspelling(roots: list[str], parents: dict[str, set[str]]) -> tuple[str, str] | None:
    """Return a root and a similar name that is not below it. Common names are tried first."""
    roots_by_key = defaultdict(list)
    for root in roots:
        for key in _list_deletions(root):
            roots_by_key[key].append(root)
    child_counts = Counter(parent for own_parents in parents.values() for parent in own_parents)
    for name in sorted(parents, key=lambda name: (-child_counts[name], name)):
        for root in sorted({r for key in _list_deletions(name) for r in roots_by_key.get(key, ())}):
            if (
                max(len(name), len(root)) >= MIN_NAME_LENGTH
                and re.sub(r"\d", "", name) != re.sub(r"\d", "", root)
                and root not in _list_ancestors(name, parents)
            ):
                return root, name
    return None


def _list_deletions(name: str) -> set[str]:
    """Two names that differ by one insertion, substitution or transposition share one of these."""
    name = name.casefold()
    if len(name) > MAX_NAME_LENGTH:
        return set()
    return {name[:index] + name[index + 1 :] for index in range(len(name) + 1)}


def _list_ancestors(name: str, parents: dict[str, set[str]]) -> set[str]:
    ancestors, frontier = set[str](), parents[name]
    while frontier:
        ancestors |= frontier
        frontier = {parent for child in frontier for parent in parents[child]} - ancestors
    return ancestors
