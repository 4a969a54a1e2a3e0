"""SemCor, as NLTK distributes it."""

from importlib.resources.abc import Traversable
from pathlib import Path

from defusedxml import ElementTree

from core.data.downloads import fetch_nltk_corpus
from core.data.examples import Example, join_words
from core.data.lexicon import POS_BY_SYNSET_TYPE
from core.utils import cache
from core.utils.archive import ArrayArchive


def get_semcor_cache_path() -> Path:
    return cache.get_entry_path("corpora", "semcor")


def read_semcor() -> list[Example]:
    archive = cache.read_or_build_entry(
        get_semcor_cache_path(), lambda: index_semcor(fetch_nltk_corpus("semcor"))
    )
    return [
        Example(name, f"SemCor {name}", document, text, start, end, lemma, keys, pos=pos)
        for document, text, targets in archive.metadata["sentences"]
        for name, start, end, lemma, keys in targets
        for pos in [POS_BY_SYNSET_TYPE[keys[0].partition("%")[2][0]]]
    ]


def index_semcor(directory: Traversable) -> ArrayArchive:
    """Return every tagged noun and verb, grouped by sentence."""
    sentences = []
    for section in ("brown1", "brown2", "brownv"):
        for file in sorted((directory / section / "tagfiles").iterdir(), key=lambda f: f.name):
            document = file.name.removesuffix(".xml")
            for sentence in ElementTree.fromstring(file.read_bytes()).iter("s"):
                words = [word for word in sentence.iter() if word.tag in ("wf", "punc")]
                text, spans = join_words([word.text or "" for word in words])
                targets = []
                for index, word in enumerate(words):
                    tags = word.get("lexsn", "")
                    if tags[:1] in POS_BY_SYNSET_TYPE:
                        lemma = word.get("lemma", word.text).lower()
                        keys = [f"{lemma}%{tag}" for tag in tags.split(";")]
                        instance_id = f"{document}.s{sentence.get('snum')}.w{index}"
                        targets.append((instance_id, *spans[index], lemma, keys))
                sentences.append((document, text, targets))
    return ArrayArchive(metadata={"sentences": sentences})
