import pytest

from core.data.wordnet import index_wordnet, load_wordnet
from core.utils.errors import InputError


@pytest.mark.slow
def test_keys_names_parents_and_verb_roots(user_cache):
    lexicon = load_wordnet()
    taxonomy, dog = lexicon.taxonomy, lexicon.find_sense("dog.n.01")
    assert dog == lexicon.find_sense("dog%1:05:00::") == lexicon.find_sense("Domestic_Dog.n.1")
    for offset in ("wn:02084071n", "02084071-n", "N02084071"):
        assert lexicon.find_sense(offset) == dog
    assert lexicon.find_sense("02084071-v") is None
    assert lexicon.list_lemmas(dog) == ["dog", "domestic_dog", "canis_familiaris"]
    assert taxonomy.ids[dog] == "wordnet-3.0:02084071-n"
    parents = [taxonomy.names[parent] for parent in taxonomy.parents[dog]]
    assert parents == ["domestic_animal.n.01", "canine.n.02"]
    assert lexicon.find_sense("have.v.00") is None
    assert len(lexicon.get_sense_keys("glasses", "n")) == 1
    assert taxonomy.parents.count([lexicon.find_sense("verbs")]) == 559


def test_another_version_is_refused(tmp_path):
    (tmp_path / "data.noun").write_text("  14 WordNet 3.1 Copyright 2011 by Princeton University.")
    with pytest.raises(InputError, match=r"contains WordNet 3\.1"):
        index_wordnet(tmp_path)
