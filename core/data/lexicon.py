"""Resolving sense labels in WordNet 3.0 or in a user's taxonomy."""

import json
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from core.data.taxonomy import WORDNET_PREFIX, Taxonomy
from core.data.term_names import format_definition, get_term_lemma
from core.utils.arrays import Array
from core.utils.errors import suggest_name

POS_BY_SYNSET_TYPE = {"1": "n", "2": "v"}
"""Maps the digit after `%` in a WordNet sense key to its part of speech."""
OFFSET_PATTERN = re.compile(r"(?:wn:)?(?:(\d{8})-?([nv])|([nv])(\d{8}))")
OBO_IRI = re.compile(r"(?:https?://purl\.obolibrary\.org/obo/|obo:)?([A-Za-z]+)_(\w+)")


@dataclass(frozen=True)
class Lexicon:
    taxonomy: Taxonomy
    default_root: str
    keys: dict[str, int] = field(default_factory=dict)
    """Maps WordNet's sense keys to sense ids. A lemma's keys are in order of sense number."""
    instance_of: list[list[int]] = field(default_factory=list)
    """[instance, class] pairs, such as Paris and national capital."""
    shape: dict[str, int] = field(default_factory=dict)
    """Counts that describe a user's taxonomy, such as its nodes and roots."""
    words: list[list[str]] = field(default_factory=list)
    """[sense]: its name in words, then its synonyms."""
    usage_examples: list[str] = field(default_factory=list)
    """[sense]: the quotations that follow WordNet's gloss, with their separator."""
    aliases: dict[str, list[int]] = field(default_factory=dict)
    """The senses of each case-folded former identifier and exact synonym."""

    def pack_links(self) -> Array:
        """Return the taxonomy without its glosses, and the aliases, compressed for a model."""
        values = replace(self.taxonomy, glosses=[]).to_json() | {"aliases": self.aliases}
        return np.frombuffer(zlib.compress(json.dumps(values).encode(), 3), np.uint8)

    @staticmethod
    def unpack_links(packed: Array, default_root: str) -> "Lexicon":
        values = json.loads(zlib.decompress(packed.tobytes()))
        aliases = values.pop("aliases", {})
        taxonomy = Taxonomy(**values, glosses=[""] * len(values["names"]))
        return Lexicon(taxonomy, default_root, aliases=aliases)

    @cached_property
    def _keys_by_lemma_and_pos(self) -> dict[tuple[str, str], list[str]]:
        grouped = defaultdict(list)
        for key in self.keys:
            lemma, _, lexical_sense = key.partition("%")
            grouped[lemma, POS_BY_SYNSET_TYPE[lexical_sense[0]]].append(key)
        return grouped

    @cached_property
    def _ids_by_alias(self) -> dict[str, list[int]]:
        """By case-folded name, label and stable identifier, else by `aliases`."""
        taxonomy, ids = self.taxonomy, defaultdict(list)
        for sense, name in enumerate(taxonomy.names):
            for alias in {
                a.casefold() for a in (name, taxonomy.get_label(sense), taxonomy.ids[sense])
            }:
                ids[alias].append(sense)
        return self.aliases | ids

    def get_sense_keys(self, lemma: str, pos: str) -> list[str]:
        return self._keys_by_lemma_and_pos.get((lemma, pos), [])

    def link_instances(self) -> "Lexicon":
        """Return the lexicon in which each instance is a child of its class."""
        if not self.instance_of:
            return self
        parents = [list(own_parents) for own_parents in self.taxonomy.parents]
        for instance, class_sense in self.instance_of:
            parents[instance].append(class_sense)
        return replace(self, taxonomy=replace(self.taxonomy, parents=parents), instance_of=[])

    def list_lemmas(self, sense: int) -> list[str]:
        return list(map(get_term_lemma, self.words[sense]))

    def has_sense(self, lemma: str, sense: int) -> bool:
        return lemma in self.list_lemmas(sense)

    def format_definition(self, sense: int, with_synonyms: bool) -> str:
        """Return `name, synonym: gloss`, the text that represents the sense."""
        words, gloss = self.words[sense], self.taxonomy.glosses[sense]
        gloss += self.usage_examples[sense] if self.usage_examples else ""
        return format_definition(", ".join(words) if with_synonyms else words[0], gloss)

    def find_sense(self, label: str) -> int | None:
        """Resolve a name, an unambiguous label or alias, or a synset by key, offset or lemma."""
        if (sense := self.taxonomy.id_by_name.get(label)) is not None:
            return sense
        alias = label.casefold()
        if "%" in label and self.keys:
            return self.keys.get(alias)
        if self.keys and (match := re.fullmatch(r"(.+)\.([nv])\.(\d{1,3})", alias)):
            keys, number = self.get_sense_keys(match[1], match[2]), int(match[3])
            return self.keys[keys[number - 1]] if 0 < number <= len(keys) else None
        if alias not in self._ids_by_alias and (match := OFFSET_PATTERN.fullmatch(alias)):
            alias = f"{WORDNET_PREFIX}{match[1] or match[4]}-{match[2] or match[3]}"
        by_alias, iri = self._ids_by_alias, alias.strip("<>")
        senses = by_alias.get(alias) or by_alias.get(iri) or by_alias.get(shorten_obo_iri(iri), [])
        return senses[0] if len(senses) == 1 else None

    def suggest_sense(self, label: str) -> str:
        """Return the end of an error message about a `label` that `find_sense` cannot resolve."""
        taxonomy = self.taxonomy
        if senses := self._ids_by_alias.get(label.casefold()):
            return f" It could be {' or '.join(map(taxonomy.format_sense, senses[:5]))}."
        return suggest_name(label, self.keys if "%" in label else taxonomy.labels or taxonomy.names)

    def is_adjective_or_adverb(self, label: str) -> bool:
        pattern = r"%[345]:|\.[ars]\.\d+$|\d{8}-?[ars]$|^[ars]\d{8}$"
        return bool(self.keys and re.search(pattern, label, re.IGNORECASE))


def shorten_obo_iri(identifier: str) -> str:
    """Return an OBO Foundry term's identifier as an OBO file has it, such as CL:0000540."""
    match = OBO_IRI.fullmatch(identifier)
    return f"{match[1]}:{match[2]}" if match else identifier
