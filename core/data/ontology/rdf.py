"""OWL and SKOS in RDF/XML or Turtle, parsed by Oxigraph, which never follows an import."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from core.data.ontology.terms import Term
from core.data.ontology.xml_checks import check_xml
from core.utils.errors import InputError

RDF, RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
OWL, SKOS = "http://www.w3.org/2002/07/owl#", "http://www.w3.org/2004/02/skos/core#"
OBO, OBO_IN_OWL = "http://purl.obolibrary.org/obo/", "http://www.geneontology.org/formats/oboInOwl#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
TERM_TYPES = {OWL + "Class", RDFS + "Class", SKOS + "Concept"}
TOP_CLASSES = {OWL + "Thing", RDFS + "Resource"}
LABELS = (SKOS + "prefLabel", RDFS + "label")
DEFINITIONS = (OBO + "IAO_0000115", SKOS + "definition", RDFS + "comment", SKOS + "scopeNote")
"""Both are in order of preference."""
SYNONYMS = (SKOS + "altLabel", OBO_IN_OWL + "hasExactSynonym", OBO_IN_OWL + "hasRelatedSynonym")
BASE_IRI = "urn:relative:/"
"""Relative IRIs are resolved against it, so that they do not depend on the file's location."""
Literals = dict[str, list[tuple[str, str]]]
"""By predicate: each value's language and text."""


def parse_rdf(data: bytes, source: object, is_xml: bool) -> tuple[dict[str, Term], int]:
    """Return the classes and concepts by identifier, and the number of their other relations."""
    import pyoxigraph

    declared, obsolete = set[str](), set[str]()
    links: list[tuple[str, str]] = []
    other_links: list[tuple[str, str | None]] = []
    label_links: list[tuple[str, str, str]] = []
    literals: dict[str, Literals] = defaultdict(lambda: defaultdict(list))
    for subject, predicate, node in _read_triples(data, source, is_xml):
        if isinstance(node, pyoxigraph.Literal):
            if predicate in (*LABELS, *DEFINITIONS, *SYNONYMS, SKOS_XL + "literalForm"):
                language = (node.language or "").partition("-")[0]
                literals[subject][predicate].append((language, node.value))
            # Publishers also define this property in their own namespaces.
            elif predicate.endswith(("#deprecated", "/deprecated")) and node.value in ("true", "1"):
                obsolete.add(subject)
        elif not isinstance(node, pyoxigraph.NamedNode):
            other_links.append((subject, None))  # A restriction or another class expression.
        elif predicate == RDF + "type":
            if node.value in TERM_TYPES:
                declared.add(subject)
        elif predicate in (RDFS + "subClassOf", SKOS + "broader"):
            links.append((subject, node.value))
        elif predicate == SKOS + "narrower":
            links.append((node.value, subject))
        elif predicate in (SKOS_XL + "prefLabel", SKOS_XL + "altLabel"):
            label_links.append((subject, predicate.replace(SKOS_XL, SKOS), node.value))
        else:
            other_links.append((subject, node.value))

    for subject, predicate, label_iri in label_links:
        literals[subject][predicate] += literals[label_iri][SKOS_XL + "literalForm"]
    iris = (declared | {child for child, _ in links}) - TOP_CLASSES
    iris |= {parent for _, parent in links if parent in literals} - TOP_CLASSES
    terms = {iri: _build_term(iri, literals[iri], iri in obsolete) for iri in iris}
    for child, parent in links:
        if TOP_CLASSES.isdisjoint((child, parent)):
            terms[child].parents.add(_shorten_iri(parent))
    other_count = sum(a in iris and (b is None or b in iris) for a, b in other_links)
    return {_shorten_iri(iri): term for iri, term in terms.items()}, other_count


def _read_triples(data: bytes, source: object, is_xml: bool) -> Iterator[tuple[str, str, Any]]:
    """Yield the triples whose subject has an IRI."""
    import pyoxigraph

    if is_xml:
        check_xml(data, source)
    syntax = pyoxigraph.RdfFormat.RDF_XML if is_xml else pyoxigraph.RdfFormat.TURTLE
    try:
        for triple in pyoxigraph.parse(data, syntax, base_iri=BASE_IRI, lenient=True):
            if isinstance(subject := triple.subject, pyoxigraph.NamedNode):
                yield subject.value, triple.predicate.value, triple.object
    except (SyntaxError, MemoryError) as error:  # The latter is for an oversized token.
        raise InputError(
            f"{source}: not valid {syntax.name} ({getattr(error, 'msg', error)}). "
            "Save it as OBO, RDF/XML or Turtle."
        ) from None


def _build_term(iri: str, literals: Literals, is_obsolete: bool) -> Term:
    labels = _select_texts(literals, LABELS, "en")
    language, label = labels[0] if labels else ("en", _derive_label(iri))
    definitions = _select_texts(literals, DEFINITIONS, language or "en")
    synonyms = _select_texts(literals, SYNONYMS, language or "en")
    return Term(
        label=label,
        gloss=definitions[0][1] if definitions else "",
        synonyms=[text for code, text in synonyms if code in ("", language or "en")],
        is_obsolete=is_obsolete,
    )


def _select_texts(
    literals: Literals, predicates: tuple[str, ...], language: str
) -> list[tuple[str, str]]:
    """Return the values in `language` or with no language first, then in the predicates' order."""
    values = [v for name in predicates for v in sorted(literals.get(name, ())) if v[1].strip()]
    return sorted(values, key=lambda value: value[0] not in ("", language))


def _derive_label(iri: str) -> str:
    """`http://example.org/food#RedWine` becomes `Red Wine`."""
    fragment = unquote(re.split(r"[#/]", iri.rstrip("/"))[-1])
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", fragment)


def _shorten_iri(iri: str) -> str:
    """An OBO Foundry term has the identifier that it has in the OBO file, such as CL:0000540."""
    if match := re.fullmatch(r"([A-Za-z]+)_(\w+)", iri.removeprefix(OBO)):
        return f"{match[1]}:{match[2]}"
    return iri.removeprefix(BASE_IRI)
