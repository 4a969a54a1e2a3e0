import gzip
import tracemalloc
import zipfile

import pytest
from hypothesis import given

from core.data.taxonomy_file import read_taxonomy
from core.utils.errors import InputError
from tests.support.toy_data import generate_taxonomies

OBO = r"""format-version: 1.2
import: file:///missing.obo

[Term]
id: X:1
name: cell
xref: not a valid reference

[Term]
id: X:2
name: neuron
def: "A \"nerve\" cell!" [isbn 0080923437]
synonym: "nerve cell" EXACT []
synonym: "brain part" BROAD []
is_a: X:1 ! cell
is_a: Y:9 {is_inferred=true}
relationship: part_of X:1

[Term]
id: X:3
name: old cell
is_obsolete: true
is_a: X:1

[Annotation]
name:

[Typedef]
id: part_of
is_a: overlaps
"""
OWL = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE rdf:RDF [<!ENTITY obo "http://purl.obolibrary.org/obo/">]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:obo="&obo;"
  xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#" xmlns:owl="http://www.w3.org/2002/07/owl#"
  xmlns:in="http://www.geneontology.org/formats/oboInOwl#">
<owl:Ontology rdf:about=""><owl:imports rdf:resource="file:///missing.owl"/></owl:Ontology>
<owl:Class rdf:about="&obo;X_1"><rdfs:label>cell</rdfs:label>
  <rdfs:subClassOf rdf:resource="http://www.w3.org/2002/07/owl#Thing"/></owl:Class>
<owl:Class rdf:about="&obo;X_2">
  <rdfs:label xml:lang="de">Nervenzelle</rdfs:label><rdfs:label xml:lang="en">neuron</rdfs:label>
  <rdfs:comment>An editor's note.</rdfs:comment><obo:IAO_0000115>A "nerve" cell!</obo:IAO_0000115>
  <in:hasExactSynonym>nerve cell</in:hasExactSynonym>
  <rdfs:subClassOf rdf:resource="&obo;X_1"/><rdfs:subClassOf rdf:resource="&obo;Y_9"/>
  <rdfs:subClassOf><owl:Restriction><owl:someValuesFrom rdf:resource="&obo;X_1"/></owl:Restriction>
  </rdfs:subClassOf></owl:Class>
<owl:Class rdf:about="&obo;X_3"><owl:deprecated>true</owl:deprecated></owl:Class>
</rdf:RDF>
"""
SKOS = """@prefix : <http://purl.obolibrary.org/obo/> .
@prefix s: <http://www.w3.org/2004/02/skos/core#> .
:X_1 a s:Concept; s:prefLabel "cell"@en; s:narrower :X_2, :X_3 .
:X_2 a s:Concept; s:prefLabel "neuron"@en-GB, "neurone"@fr; s:altLabel "nerve cell"@en;
  s:definition '''A "nerve"
  cell!'''; s:broader :Y_9; s:related :X_1 .
:X_3 a s:Concept; <http://www.w3.org/2002/07/owl#deprecated> true .
"""


def write_file(path, text):
    data = text.encode() if isinstance(text, str) else text
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"release/{path.stem}", data)
            archive.writestr(f"__MACOSX/._{path.stem}", "attributes")
            archive.writestr("README.md", "text")
    else:
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.mark.parametrize("compression", ["", ".gz", ".zip"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.obo", OBO), ("a.OWL", OWL), ("a.ttl", SKOS), ("turtle.owl", SKOS)]
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_every_format_gives_the_same_taxonomy(tmp_path, name, text, compression, mark, newline):
    text = mark + text.replace("\n", newline)
    lexicon = read_taxonomy(write_file(tmp_path / (name + compression), text))
    assert lexicon.taxonomy.to_json() == {
        "names": ["X:1", "X:2"],
        "ids": ["X:1", "X:2"],
        "labels": ["cell", "neuron"],
        "glosses": ["", 'A "nerve" cell!'],
        "parents": [[], [0]],
    }
    assert lexicon.words == [["cell"], ["neuron", "nerve cell"]]
    assert [count for key, count in lexicon.shape.items() if "skipped" in key] == [1, 1, 1]
    assert lexicon.find_sense("Neuron") == lexicon.find_sense("x:2") == 1


@given(generate_taxonomies())
def test_obo_and_turtle_agree_on_any_graph(tmp_path_factory, taxonomy):
    directory, links = tmp_path_factory.mktemp("graph"), list(enumerate(taxonomy.parents))
    obo = "".join(f"[Term]\nid: X:{c}\n" + "".join(f"is_a: X:{p}\n" for p in ps) for c, ps in links)
    turtle = SKOS.partition(":X_1")[0] + ":X_0 a s:Concept ."
    turtle += "".join(f" :X_{c} s:broader :X_{p} ." for c, ps in links for p in ps)
    for name, text in (("a.obo", obo), ("a.ttl", turtle)):
        actual = read_taxonomy(write_file(directory / name, text)).taxonomy
        order = [actual.id_by_name[f"X:{sense}"] for sense, _ in links]
        assert (actual.ancestor_matrix[order][:, order] != taxonomy.ancestor_matrix).nnz == 0


def test_a_class_without_a_label_is_named_after_its_iri_and_shared_labels_are_ambiguous(tmp_path):
    text = "@prefix r: <http://www.w3.org/2000/01/rdf-schema#> . <#Wine> a r:Class . "
    text += "<#RedWine> r:subClassOf <#Wine> . <other#Red_Wine> r:subClassOf <#Wine> ."
    lexicon = read_taxonomy(write_file(tmp_path / "a.ttl", text))
    assert lexicon.taxonomy.labels == ["Red Wine", "Wine", "Red Wine"]
    assert lexicon.find_sense("red wine") is None
    assert "#RedWine (Red Wine) or other#Red_Wine" in lexicon.suggest_sense("red wine")


def test_names_are_kept_in_any_language_or_notation(tmp_path):
    text = (
        SKOS.partition(":X_1")[0]
        + """@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
    :X_1 s:prefLabel "Tier"@de; s:scopeNote "An animal."@en; s:altLabel "Getier"@de, "bête"@fr .
    :X_2 s:broader :X_1; xl:prefLabel :label . :label xl:literalForm "dog"@en ."""
    )
    lexicon = read_taxonomy(write_file(tmp_path / "a.ttl", text))
    assert lexicon.words == [["Tier", "Getier"], ["dog"]]
    assert lexicon.taxonomy.glosses == ["An animal.", ""]
    text = OBO.replace("name: cell", 'name: 5-{x} cap {source="a"}\nexact_synonym: "cap" []')
    assert read_taxonomy(write_file(tmp_path / "a.obo", text)).words[0] == ["5-{x} cap", "cap"]


NESTED_ENTITIES = '<!ENTITY e0 "text">' + "".join(
    f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWL.replace("]>", '<!ENTITY x SYSTEM "secret.txt">]>'), "entity x is external"),
        (OWL.replace("]>", NESTED_ENTITIES + "]>"), "over 1,000 characters"),
        (OWL.replace("]>", f"<!-- {NESTED_ENTITIES} -->]>"), "in a comment"),
        ("<?xml version='1.0'?>" + "<a>" * 300, "levels of nesting"),
        (OWL[:-20], "not well-formed XML"),
        ('<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML is not supported"),
        ("child,parent\na,b\n", "not valid Turtle"),
        ("", "no term has a parent"),
        (OBO.replace("true", "maybe"), "line 22: not valid OBO"),
        (SKOS + ":X_1 s:broader :X_2 .", r"cycle: X:\d \(\w+\) -> "),
        (SKOS + ":a :b " + "<<( :a :b " * 200_000 + ":c" + " )>>" * 200_000 + " .", "nesting"),
        (SKOS + "<< :a :b '>>' >> :b " + "<< :a :b # >>\n" * 300, "levels of nesting"),
        (OBO.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_taxonomy(write_file(tmp_path / "a.owl", text))


@pytest.mark.parametrize("name", ["a.obo.gz", "a.obo.zip"])
def test_the_size_limit_applies_after_decompression(tmp_path, monkeypatch, name):
    monkeypatch.setattr("core.data.ontology.compression.MAX_ONTOLOGY_BYTES", 10_000)
    path = write_file(tmp_path / name, OBO + "\n" * 10_000)
    with pytest.raises(InputError, match="10,000 bytes when decompressed"):
        read_taxonomy(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="cannot be decompressed"):
        read_taxonomy(path)


def test_quoted_triples_that_are_not_nested_are_accepted(tmp_path):
    text = SKOS + ':X_1 :cites <<( :a :b "<<" )>> . << :a :b :c >> :d """ " << """ . # <<\n' * 300
    assert read_taxonomy(write_file(tmp_path / "a.ttl", text)).shape["nodes"] == 2


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.obo.gz", "a.obo.zip"])
def test_memory_is_small_for_empty_lines_and_oversized_archives(tmp_path, monkeypatch, name):
    size = 5_000_000
    path = write_file(tmp_path / name, OBO + "\r" * size)
    read_taxonomy(path)
    assert measure_peak_bytes(lambda: read_taxonomy(path)) < 4 * size
    monkeypatch.setattr("core.data.ontology.compression.MAX_ONTOLOGY_BYTES", size)

    def read_oversized_file():
        with pytest.raises(InputError, match="when decompressed"):
            read_taxonomy(path)

    assert measure_peak_bytes(read_oversized_file) < size / 4
