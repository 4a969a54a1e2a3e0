"""From an ontology file in any supported format to a Lexicon."""

import re
from pathlib import Path

from core.data.lexicon import Lexicon
from core.data.ontology.compression import (
    COMPRESSED_SUFFIXES,
    ONTOLOGY_SUFFIXES,
    read_ontology_bytes,
)
from core.data.ontology.identity import select_current_terms
from core.data.ontology.obo import parse_obo
from core.data.ontology.rdf import parse_rdf
from core.data.ontology.terms import OTHER_RELATIONS, build_lexicon
from core.utils.errors import InputError
from core.utils.text import decode_utf8


def is_ontology_file(path: Path) -> bool:
    return path.suffix.lower() in (*ONTOLOGY_SUFFIXES, *COMPRESSED_SUFFIXES)


def read_ontology(path: Path) -> Lexicon:
    """The content decides the syntax, because `.owl` is used for several."""
    if Path(path.stem).suffix.lower() in (".csv", ".tsv", ".jsonl"):
        raise InputError(f"{path}: only an ontology may be compressed. Extract the table.")
    text = decode_utf8(read_ontology_bytes(path), path).replace("\r\n", "\n").replace("\r", "\n")
    if is_xml := bool(re.match(r"\s*+<([?!]|[\w:]+\s)", text)):
        text = re.sub(r"^\s*(<\?xml[^>]*>)?", "", text, count=1)  # It is UTF-8, whatever that says.
    if not is_xml and re.search(r"^[ \t]*\[Term\][ \t]*(!.*)?$", text, re.MULTILINE):
        terms, axiom_counts = parse_obo(text, path)
    else:
        terms, axiom_counts = parse_rdf(text.encode(), path, is_xml)
    terms, skipped_counts = select_current_terms(terms)
    if not any(term.parents for term in terms.values()):
        missing_count = skipped_counts["skipped_links_to_missing_terms"]
        raise InputError(
            f"{path}: no term has a parent by is_a, rdfs:subClassOf or skos:broader"
            + f", except {missing_count} that the file does not declare" * bool(missing_count)
            + "."
        )
    return build_lexicon(path, terms, skipped_counts | {OTHER_RELATIONS: 0} | axiom_counts)
