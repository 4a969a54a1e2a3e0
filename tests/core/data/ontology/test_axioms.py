"""Each case adds axioms to an ontology in which a dog is an animal."""

import pytest

from core.data.lexicon import Lexicon
from core.data.taxonomy_file import read_taxonomy

BASE = {
    "ttl": """@prefix : <http://purl.obolibrary.org/obo/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix r: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix in: <http://www.geneontology.org/formats/oboInOwl#> .
:X_1 a owl:Class; r:label "animal" . :X_2 a owl:Class; r:label "dog"; r:subClassOf :X_1 .
:X_3 a owl:Class; r:label "sheepdog" .
""",
    "obo": "[Term]\nid: X:1\nname: animal\n[Term]\nid: X:2\nname: dog\nis_a: X:1\n"
    "[Term]\nid: X:3\nname: sheepdog\n",
}
RESTRICTION = "[ a owl:Restriction; owl:onProperty :herds; owl:someValuesFrom :X_1 ]"
INTERSECTION = f"[ a owl:Class; owl:intersectionOf ( {RESTRICTION} :X_2 ) ]"


@pytest.fixture
def read_axioms(tmp_path):
    def write_and_read(suffix, axioms):
        (path := tmp_path / f"a.{suffix}").write_text(BASE[suffix] + axioms)
        return read_taxonomy(path)

    return write_and_read


def get_parents(lexicon):
    taxonomy = lexicon.taxonomy
    return {
        taxonomy.get_label(sense): [taxonomy.get_label(parent) for parent in parents]
        for sense, parents in enumerate(taxonomy.parents)
    }


@pytest.mark.parametrize(
    ("suffix", "axioms"),
    [
        ("ttl", f":X_3 owl:equivalentClass {INTERSECTION} ."),
        ("ttl", f"{INTERSECTION} owl:equivalentClass :X_3 ."),
        ("ttl", f":X_3 r:subClassOf [ owl:intersectionOf ( {INTERSECTION} :X_1 ) ] ."),
        ("ttl", f":X_3 owl:intersectionOf ( :X_2 {RESTRICTION} ) ."),
        ("ttl", ":X_3 owl:intersectionOf _:list . _:list rdf:first :X_2; rdf:rest _:list ."),
        ("ttl", ":X_3 r:subClassOf :X_2 . owl:Nothing a owl:Class; r:subClassOf :X_3 ."),
        ("ttl", ":X_3 r:subClassOf :X_2 . :X_4 a owl:DeprecatedClass; r:subClassOf :X_2 ."),
        ("ttl", ":X_3 r:subClassOf :X_2 . :X_4 r:subClassOf in:ObsoleteClass ."),
        ("ttl", ":X_3 r:subClassOf :Canine . :Canine owl:equivalentClass :X_2 ."),
        ("ttl", ":X_3 r:subClassOf :Q1 . :Q1 a owl:Class; owl:equivalentClass :X_2 ."),
        ("obo", "intersection_of: X:2 ! dog\nintersection_of: herds X:1"),
        ("obo", "is_a: http://purl.obolibrary.org/obo/X_2"),
        ("obo", "is_a: X:8\n[Term]\nid: X:2\nalt_id: X:8"),
        ("obo", "is_a: X:8\n[Term]\nid: X:8\nis_obsolete: true\nreplaced_by: X:2"),
    ],
)
def test_the_sheepdog_is_a_child_of_the_dog(read_axioms, suffix, axioms):
    expected = {"animal": [], "dog": ["animal"], "sheepdog": ["dog"]}
    assert get_parents(read_axioms(suffix, axioms)) == expected


@pytest.mark.parametrize("expression", ["owl:unionOf ( :X_2 :X_1 )", "owl:complementOf :X_2"])
def test_other_class_expressions_give_no_parent(read_axioms, expression):
    lexicon = read_axioms("ttl", f":X_3 owl:equivalentClass [ {expression} ] .")
    assert get_parents(lexicon)["sheepdog"] == ["(root)"]
    assert lexicon.shape["skipped_other_relations"] == 1


@pytest.mark.parametrize(
    ("suffix", "axioms"),
    [
        ("obo", 'is_a: X:2\n[Term]\nid: X:2\nis_a: X:3 {source="a!", gci_filler="X:7"}'),
        ("ttl", f":X_3 r:subClassOf :X_2 . {INTERSECTION} r:subClassOf :X_3 ."),
    ],
)
def test_a_conditional_axiom_is_skipped_and_counted(read_axioms, suffix, axioms):
    lexicon = read_axioms(suffix, axioms)
    assert get_parents(lexicon) == {"animal": [], "dog": ["animal"], "sheepdog": ["dog"]}
    assert lexicon.shape["skipped_conditional_axioms"] == 1


@pytest.mark.parametrize(
    "annotation",
    [
        'in:hasDefinition "A pet."',
        'in:hasDefinition [ a in:Definition; r:label "A pet."@en ]',
        's:definition [ rdf:value "A pet."; r:label "from a dictionary" ]',
        's:definition :node . :node rdf:value "A pet."@en, "Un animal."@fr',
    ],
)
def test_a_definition_takes_precedence_over_a_comment(read_axioms, annotation):
    lexicon = read_axioms("ttl", f':X_2 r:comment "Check this."; {annotation} .')
    assert lexicon.taxonomy.glosses[lexicon.find_sense("dog")] == "A pet."
    assert (lexicon.shape["nodes"], lexicon.shape["definitions"]) == (3, 1)


@pytest.mark.parametrize(
    ("suffix", "axioms"),
    [
        ("ttl", ":X_3 r:subClassOf :X_2 . :X_2 r:subClassOf :X_3 ."),
        ("ttl", ":X_3 owl:equivalentClass :X_2 ."),
        ("obo", "is_a: X:2\n[Term]\nid: X:2\nis_a: X:3"),
        ("obo", "equivalent_to: X:2"),
    ],
)
def test_equivalent_classes_are_one_term_with_both_names(read_axioms, suffix, axioms):
    child = {"ttl": ':X_4 r:label "pup"; r:subClassOf :X_3 .', "obo": "[Term]\nid: X:4\nname: pup"}
    child["obo"] += "\nis_a: X:3"
    lexicon = read_axioms(suffix, f"{axioms}\n{child[suffix]}")
    assert get_parents(lexicon) == {"animal": [], "dog": ["animal"], "pup": ["dog"]}
    assert lexicon.words[1] == ["dog", "sheepdog"] and lexicon.shape["merged_equivalent_terms"] == 1
    assert {lexicon.find_sense(name) for name in ("X:2", "X:3", "dog", "Sheepdog")} == {1}


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("SheepDog", ["sheep_dog", "sheepdog"]),
        ("sheep-dog", ["sheep-dog", "sheep_dog"]),
        ("Sheep_Dog", ["sheep_dog"]),
        ("DNAPolymerase", ["dnapolymerase", "dna_polymerase"]),
        ("SheepDog (working)", ["sheep_dog", "sheepdog"]),
        ("PieceOfCake", ["piece_of_cake", "pieceofcake"]),
        ("mRNA", ["mrna"]),
        ("DiGeorge syndrome", ["digeorge_syndrome"]),
        ("vitamin (B12) deficiency", ["vitamin_(b12)_deficiency"]),
    ],
)
def test_a_label_has_the_lemmas_of_the_words_that_it_stands_for(read_axioms, label, expected):
    lexicon = read_axioms("ttl", f':X_4 r:label "{label}"; r:subClassOf :X_2 .')
    assert lexicon.list_lemmas(lexicon.find_sense("X:4")) == expected


@pytest.mark.parametrize(
    ("suffix", "axioms"),
    [
        (
            "obo",
            'synonym: "pet" EXACT []\nsynonym: "animal" EXACT []\n[Term]\nid: X:2\nalt_id: X:7\n'
            'synonym: "hound" EXACT []\nsynonym: "pet" EXACT []\nsynonym: "wolf" RELATED []\n'
            "[Term]\nid: X:8\nis_obsolete: true\nreplaced_by: X:9\n"
            "[Term]\nid: X:9\nis_obsolete: true\nreplaced_by: X:2",
        ),
        (
            "ttl",
            ':X_3 in:hasExactSynonym "pet", "animal" . :X_2 in:hasAlternativeId "X:7"; '
            's:altLabel "pet"; in:hasExactSynonym [ r:label "hound" ]; '
            'in:hasRelatedSynonym "wolf" . '
            ':X_8 a owl:Class; owl:deprecated true; :IAO_0100001 "X:9" . '
            ":X_9 a owl:DeprecatedClass; :IAO_0100001 :X_2 .",
        ),
    ],
)
def test_former_identifiers_and_exact_synonyms_name_a_term(read_axioms, suffix, axioms):
    lexicon = Lexicon.unpack_links(read_axioms(suffix, axioms).pack_links(), "")
    names = ["X:7", "x:8", "X:9", "Hound", "X_2", "<http://purl.obolibrary.org/obo/X_7>"]
    assert {lexicon.taxonomy.names[lexicon.find_sense(name)] for name in names} == {"X:2"}
    assert lexicon.taxonomy.names[lexicon.find_sense("animal")] == "X:1"
    assert lexicon.find_sense("pet") is lexicon.find_sense("wolf") is None
    assert "X:2 (dog) or X:3 (sheepdog)" in lexicon.suggest_sense("pet")
