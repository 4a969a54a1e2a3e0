"""WordNet 3.0, read from its database files so that no name depends on NLTK's release."""

import re
from dataclasses import fields
from importlib.resources.abc import Traversable
from pathlib import Path

from core.data.downloads import fetch_nltk_corpus
from core.data.lexicon import POS_BY_SYNSET_TYPE, Lexicon
from core.data.taxonomy import VERB_ROOT, WORDNET_PREFIX, Taxonomy
from core.utils import cache
from core.utils.archive import ArrayArchive
from core.utils.errors import InputError

FILE_NAME_BY_POS = {"n": "noun", "v": "verb"}


def get_wordnet_cache_path() -> Path:
    return cache.get_entry_path("corpora", "wordnet", [field.name for field in fields(Lexicon)])


def load_wordnet() -> Lexicon:
    values = cache.read_or_build_entry(
        get_wordnet_cache_path(), lambda: index_wordnet(fetch_nltk_corpus("wordnet"))
    ).metadata
    return Lexicon(Taxonomy(**values.pop("taxonomy")), **values)


def index_wordnet(directory: Traversable) -> ArrayArchive:
    """Return the fields of a Lexicon of all nouns and verbs."""

    def read_lines(name: str) -> list[str]:
        return (directory / name).read_text(encoding="utf-8").splitlines()

    version = re.search(r"WordNet (\S+) Copyright", "\n".join(read_lines("data.noun")[:30]))
    if not version or version[1] != "3.0":
        installed = f"WordNet {version[1]}" if version else "an unknown WordNet"
        raise InputError(
            f"{directory} contains {installed}, but the corpora are labelled with WordNet 3.0."
        )

    senses = [
        (int(number), key, f"{offset}-{POS_BY_SYNSET_TYPE[synset_type]}")
        for key, offset, number, _ in map(str.split, read_lines("index.sense"))
        if (synset_type := key.partition("%")[2][0]) in POS_BY_SYNSET_TYPE
    ]
    sense_numbers = {(key.partition("%")[0], synset): number for number, key, synset in senses}
    records = [
        (f"{line[:8]}-{pos}", pos, *line.split("|", 1))
        for pos, name in FILE_NAME_BY_POS.items()
        for line in read_lines(f"data.{name}")
        if not line.startswith(" ")
    ]
    id_by_synset = {record[0]: sense for sense, record in enumerate(records, start=1)}
    taxonomy = Taxonomy([VERB_ROOT], [[]], ["any verb"], [VERB_ROOT])
    instance_of, words, usage_examples = [], [[VERB_ROOT]], [""]
    for synset, pos, record, gloss in records:
        columns = record.split()
        words.append(columns[4 : 4 + 2 * int(columns[3], 16) : 2])
        word = words[-1][0].lower()
        taxonomy.names.append(f"{word}.{pos}.{sense_numbers[word, synset]:02}")
        parents = [id_by_synset[f"{offset}-{pos}"] for offset in re.findall(r" @ (\d{8}) ", record)]
        taxonomy.parents.append(sorted(parents) or ([0] if pos == "v" else []))
        taxonomy.glosses.append(re.split(r'[;:]\s*"', gloss)[0].strip(" ;"))
        usage_examples.append(gloss.partition(taxonomy.glosses[-1] or " ")[2].rstrip())
        taxonomy.ids.append(WORDNET_PREFIX + synset)
        instance_of += [
            [id_by_synset[synset], id_by_synset[f"{offset}-{pos}"]]
            for offset in re.findall(r" @i (\d{8}) ", record)
        ]

    return ArrayArchive(
        metadata={
            "taxonomy": taxonomy.to_json(),
            "default_root": "living_thing.n.01",
            "keys": {key: id_by_synset[synset] for _, key, synset in sorted(senses)},
            "instance_of": instance_of,
            "words": words,
            "usage_examples": usage_examples,
        }
    )
