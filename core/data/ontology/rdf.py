"""OWL and SKOS in RDF/XML or Turtle, parsed by Oxigraph, which never follows an import."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from core.data.lexicon import shorten_obo_iri
from core.data.ontology.limits import check_turtle, check_xml
from core.data.ontology.terms import CONDITIONAL_AXIOMS, OTHER_RELATIONS, Term
from core.utils.errors import InputError

RDF, RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
OWL, SKOS = "http://www.w3.org/2002/07/owl#", "http://www.w3.org/2004/02/skos/core#"
OBO, OBO_IN_OWL = "http://purl.obolibrary.org/obo/", "http://www.geneontology.org/formats/oboInOwl#"
SKOS_XL, DC_TERMS = "http://www.w3.org/2008/05/skos-xl#", "http://purl.org/dc/terms/"
TERM_TYPES = {OWL + "Class", RDFS + "Class", SKOS + "Concept"}
OBSOLETE_CLASSES = {OWL + "DeprecatedClass", OBO_IN_OWL + "ObsoleteClass"}
BUILT_IN_CLASSES = {OWL + "Thing", OWL + "Nothing", RDFS + "Resource", *OBSOLETE_CLASSES}
LABELS = (SKOS + "prefLabel", SKOS_XL + "prefLabel", RDFS + "label")
DEFINITIONS = (
    OBO + "IAO_0000115", SKOS + "definition", OBO_IN_OWL + "hasDefinition",
    DC_TERMS + "description", "http://purl.org/dc/elements/1.1/description",
    RDFS + "comment", SKOS + "scopeNote",
)  # fmt: skip
"""Both are in order of preference."""
EXACT_SYNONYMS = (SKOS + "altLabel", SKOS_XL + "altLabel", OBO_IN_OWL + "hasExactSynonym")
SYNONYMS = (*EXACT_SYNONYMS, OBO_IN_OWL + "hasRelatedSynonym")
NODE_TEXTS = (RDF + "value", SKOS_XL + "literalForm", RDFS + "label")
"""They give the text of an annotation that is a node instead of a literal."""
ALTERNATIVE_ID = OBO_IN_OWL + "hasAlternativeId"
REPLACEMENTS = (OBO + "IAO_0100001", DC_TERMS + "isReplacedBy")
ANNOTATIONS = {*LABELS, *DEFINITIONS, *SYNONYMS, *NODE_TEXTS, ALTERNATIVE_ID, *REPLACEMENTS}
SUBCLASS, EQUIVALENT = RDFS + "subClassOf", OWL + "equivalentClass"
CONJUNCTION = (OWL + "intersectionOf", RDF + "first", RDF + "rest")
BASE_IRI = "urn:relative:/"
"""Relative IRIs are resolved against it, so that they do not depend on the file's location."""
Texts = list[tuple[str, str]]
"""Each value's language and text."""


def _is_blank(node: str) -> bool:
    return node.startswith("_:")


class _Graph:
    """The triples that are used. A node is its IRI, or `_:ID` if it is blank."""

    def __init__(self) -> None:
        self.declared, self.obsolete = set[str](), set[str]()
        self.literals: dict[tuple[str, str], Texts] = defaultdict(list)
        self.objects: dict[tuple[str, str], list[str]] = defaultdict(list)
        """Both are by subject and predicate."""
        self.links: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """The subjects and objects of each hierarchical predicate."""
        self.other_links: list[tuple[str, str]] = []

    def add_literal(self, subject: str, predicate: str, language: str, text: str) -> None:
        if predicate in ANNOTATIONS and text.strip():
            self.literals[subject, predicate].append((language.partition("-")[0], text))
        # Publishers also define this property in their own namespaces.
        elif predicate.endswith(("#deprecated", "/deprecated")) and text.lower() in ("true", "1"):
            self.obsolete.add(subject)

    def add_link(self, subject: str, predicate: str, node: str) -> None:
        if node in OBSOLETE_CLASSES:
            self.declared.add(subject)
            self.obsolete.add(subject)
        elif predicate == RDF + "type":
            if node in TERM_TYPES and not _is_blank(subject):
                self.declared.add(subject)
        elif predicate == SKOS + "narrower" or (predicate == EQUIVALENT and _is_blank(subject)):
            self.links[predicate.replace("#narrower", "#broader")].append((node, subject))
        elif predicate in (SUBCLASS, EQUIVALENT, SKOS + "broader"):
            self.links[predicate].append((subject, node))
        elif predicate == OWL + "intersectionOf" and not _is_blank(subject):
            self.links[SUBCLASS].append((subject, node))
        elif predicate in ANNOTATIONS or predicate in CONJUNCTION:
            self.objects[subject, predicate].append(node)
        elif not _is_blank(subject):
            self.other_links.append((subject, node))

    def list_conjuncts(self, expression: str) -> list[str]:
        """Return the named classes of nested intersections. A named class is its own."""
        stack, visited = [expression], {expression, RDF + "nil"}
        while stack:
            if _is_blank(node := stack.pop()):
                members = {m for name in CONJUNCTION for m in self.objects.get((node, name), ())}
                stack += members - visited
                visited |= members
        return [node for node in visited - {RDF + "nil"} if not _is_blank(node)]

    def select_texts(self, subject: str, predicates: tuple[str, ...], language: str) -> Texts:
        """Return the values in `language` or with none first, then in the predicates' order."""
        texts: Texts = []
        for predicate in predicates:
            values = list(self.literals.get((subject, predicate), ()))
            for node in self.objects.get((subject, predicate), ()):
                values += next(filter(None, (self.literals.get((node, p)) for p in NODE_TEXTS)), ())
            texts += sorted(values)
        return sorted(texts, key=lambda value: value[0] not in ("", language))

    def build_term(self, iri: str) -> Term:
        labels = self.select_texts(iri, LABELS, "en")
        language, label = labels[0] if labels else ("en", _derive_label(iri))
        language = language or "en"

        def list_texts(*predicates: str) -> list[str]:
            texts = self.select_texts(iri, predicates, language)
            return [text for code, text in texts if code in ("", language)]

        definitions = self.select_texts(iri, DEFINITIONS, language)
        replacements = [node for name in REPLACEMENTS for node in self.objects.get((iri, name), ())]
        replacements = replacements or list_texts(*REPLACEMENTS)
        return Term(
            label=label,
            is_label_derived=not labels,
            gloss=definitions[0][1] if definitions else "",
            synonyms=list_texts(*SYNONYMS),
            aliases={*list_texts(*EXACT_SYNONYMS, ALTERNATIVE_ID)},
            replacements={*map(_shorten_iri, replacements)},
            is_obsolete=iri in self.obsolete,
        )


def parse_rdf(data: bytes, source: object, is_xml: bool) -> tuple[dict[str, Term], Counter[str]]:
    """Return the classes and concepts by identifier, and the counts of skipped axioms."""
    graph, skipped_counts = _read_graph(data, source, is_xml), Counter[str]()
    links, equivalences = list[tuple[str, str]](), list[tuple[str, str]]()
    for predicate, pairs in graph.links.items():
        for subject, node in pairs:
            if _is_blank(subject):
                skipped_counts[CONDITIONAL_AXIOMS] += 1
            elif predicate == EQUIVALENT and not _is_blank(node):
                equivalences.append((subject, node))
            elif parents := graph.list_conjuncts(node):
                links += ((subject, parent) for parent in parents)
            else:
                graph.other_links.append((subject, node))

    named = {subject for subject, _ in graph.literals}
    iris = graph.declared | {child for child, _ in links} | (named & {p for _, p in links})
    iris |= named & {iri for pair in equivalences for iri in pair}
    terms = {iri: graph.build_term(iri) for iri in iris - BUILT_IN_CLASSES if not _is_blank(iri)}
    for child, parent in links:
        if BUILT_IN_CLASSES.isdisjoint((child, parent)):
            terms[child].parents.add(_shorten_iri(parent))
    for child, _ in graph.links[SKOS + "broader"]:
        if child in terms:
            terms[child].is_class = False
    for first, second in equivalences + [pair[::-1] for pair in equivalences]:
        if first in terms and second not in BUILT_IN_CLASSES:
            terms[first].equivalents.add(_shorten_iri(second))
    skipped_counts[OTHER_RELATIONS] = sum(
        subject in terms and (node in terms or _is_blank(node))
        for subject, node in graph.other_links
    )
    return {_shorten_iri(iri): term for iri, term in terms.items()}, skipped_counts


def _read_graph(data: bytes, source: object, is_xml: bool) -> _Graph:
    import pyoxigraph

    def format_node(node: Any) -> str:
        return node.value if isinstance(node, pyoxigraph.NamedNode) else f"_:{node.value}"

    graph = _Graph()
    for triple in _read_triples(data, source, is_xml):
        subject, predicate, node = (
            format_node(triple.subject),
            triple.predicate.value,
            triple.object,
        )
        if isinstance(node, pyoxigraph.Literal):
            graph.add_literal(subject, predicate, node.language or "", node.value)
        elif not isinstance(node, pyoxigraph.Triple):
            graph.add_link(subject, predicate, format_node(node))
    return graph


def _read_triples(data: bytes, source: object, is_xml: bool) -> Iterator[Any]:
    import pyoxigraph

    (check_xml if is_xml else check_turtle)(data, source)
    syntax = pyoxigraph.RdfFormat.RDF_XML if is_xml else pyoxigraph.RdfFormat.TURTLE
    try:
        yield from pyoxigraph.parse(data, syntax, base_iri=BASE_IRI, lenient=True)
    except (SyntaxError, MemoryError) as error:  # The latter is for an oversized token.
        raise InputError(
            f"{source}: not valid {syntax.name} ({getattr(error, 'msg', error)}). "
            "Save it as OBO, RDF/XML or Turtle."
        ) from None


def _derive_label(iri: str) -> str:
    """`http://example.org/food#RedWine` becomes `Red Wine`."""
    fragment = unquote(re.split(r"[#/]", iri.rstrip("/"))[-1])
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", fragment)


def _shorten_iri(iri: str) -> str:
    return shorten_obo_iri(iri) if iri.startswith(OBO) else iri.removeprefix(BASE_IRI)
