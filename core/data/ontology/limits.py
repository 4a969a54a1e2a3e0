"""Limits on RDF files that Oxigraph lacks."""

import re
from xml.parsers import expat

from core.utils.errors import InputError

MAX_DEPTH = 200
MAX_ENTITY_CHARACTERS = 1000
"""With the entities that it refers to expanded. Expat itself limits the total expansion."""
TURTLE_TOKEN = re.compile(
    rb"""(<<|>>)|<[^>]*+>?|#.*|\\.|(?P<quote>"{3}|'{3}|"|')(?:\\.|(?!(?P=quote))[\s\S])*+(?P=quote)?"""
)
"""A quoted triple's delimiter, or an IRI, comment, escape or string that may contain one."""


def check_turtle(data: bytes, source: object) -> None:
    """Oxigraph recurses into quoted triples, so deep ones overflow its stack."""
    if data.count(b"<<") <= MAX_DEPTH:
        return
    depth = 0
    for token in TURTLE_TOKEN.finditer(data):
        if token[1] and (depth := depth + (1 if token[1] == b"<<" else -1)) > MAX_DEPTH:
            raise InputError(f"{source}: more than {MAX_DEPTH} levels of nesting.")


def check_xml(data: bytes, source: object) -> None:
    """Editors abbreviate namespaces with entities, so those are allowed."""
    parser, depth = expat.ParserCreate(), 0
    entity_lengths: dict[str, int] = {}

    def check_entity(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None or is_parameter:
            raise InputError(f"{source}: the entity {name} is external, which is not allowed.")
        references = re.findall(r"&([^&;]*);", value)
        entity_lengths[name] = len(value) + sum(entity_lengths.get(r, 0) for r in references)
        if entity_lengths[name] > MAX_ENTITY_CHARACTERS:
            raise InputError(
                f"{source}: the entity {name} is over {MAX_ENTITY_CHARACTERS:,} characters."
            )

    def enter_element(name: str, _: object) -> None:
        nonlocal depth
        if not depth and name.rpartition(":")[2] == "Ontology":
            raise InputError(f"{source}: OWL/XML is not supported. Save it as RDF/XML or Turtle.")
        if (depth := depth + 1) > MAX_DEPTH:
            raise InputError(f"{source}: more than {MAX_DEPTH} levels of nesting.")

    def leave_element(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.EntityDeclHandler = check_entity
    parser.StartElementHandler, parser.EndElementHandler = enter_element, leave_element
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"{source}: not well-formed XML: {error}.") from None
    # Oxigraph also reads a declaration inside a comment, or a repeated one, which Expat ignores.
    if data.count(b"<!ENTITY") > len(entity_lengths) and b"<!DOCTYPE" in data:
        raise InputError(f"{source}: an entity is declared twice or in a comment. Remove that.")
