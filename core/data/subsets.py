"""Dividing the corpora's examples into train, dev, test and the other subsets of a data set."""

from collections import Counter
from functools import cache

from core.config.data_settings import FRAMEWORK_SETS, HELD_OUT_SPLITS, SEMCOR, SPLITS, DataSettings
from core.data import splits, terms
from core.data.dataset import SUBSETS, UNLABELLED_SUBSETS
from core.data.examples import Example
from core.data.lemmatizer import Lemmatizer
from core.data.lexicon import Lexicon
from core.data.sources import LabelledExamples, assign_lemmas, is_table, merge_duplicates
from core.data.term_names import format_definition
from core.utils.text import normalize_sentence


class SubsetBuilder:
    def __init__(self, settings: DataSettings, lexicon: Lexicon, root: int) -> None:
        if settings.inventory_kind == "taxonomy":
            lexicon = lexicon.link_instances()
        self.settings, self.lexicon, self.root = settings, lexicon, root
        self.pos = lexicon.taxonomy.get_pos(root)
        self.subtree = lexicon.taxonomy.get_subtree(root)
        self.instances = lexicon.link_instances().taxonomy.get_subtree(root) - self.subtree
        self.subsets: dict[str, LabelledExamples] = {name: [] for name in SUBSETS}
        self.skipped_counts: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
        self.listed_entries: list[tuple[str, int]] = []
        """The lemmas and senses that the taxonomy pairs, whether or not an example does."""
        self._skipped_examples: dict[str, LabelledExamples] = {split: [] for split in SPLITS}
        """The examples that were skipped because an earlier split has their sentence."""

    def add_corpora(self, corpora: dict[str, LabelledExamples]) -> None:
        """`corpora` has each source's examples."""
        assigned = {}
        for source, corpus in corpora.items():
            corpus = merge_duplicates(corpus, self.subtree) if is_table(source) else corpus
            assigned[source] = list(zip(corpus, self._split_corpus(source, corpus), strict=True))
        for split in SPLITS:
            rows = assigned[self.settings.get_source(split)]
            self.add_split(split, [row for row, name in rows if name == split])

    def merge_held_out_splits(self, merged_splits: tuple[str, ...]) -> None:
        """Keep train, and replace all other subsets by one that has these splits, named dev.

        A skipped example is added too, if it has a word with a sense that no other has.
        """

        def list_entries(example: Example, sense: int) -> set[tuple[str, int]]:
            return {(example.lemma, s) for s in (sense, *example.other_senses)}

        train = self.subsets["train"]
        merged = [row for split in merged_splits for row in self.subsets[split]]
        entries = {entry for row in train + merged for entry in list_entries(*row)}
        skipped = (row for split in merged_splits for row in self._skipped_examples[split])
        merged += [row for row in skipped if not list_entries(*row) <= entries]
        self.subsets = {name: [] for name in SUBSETS} | {"train": train, "dev": merged}

    def lemmatize_subsets(self, other_lemmas: set[str]) -> None:
        """No subset's lemmas depend on the labels of a later one. Test's depend on none of its own.

        Dev's lemmas read dev's labels, but only a refit uses them; see `Dataset.list_lemmas`.
        """
        subsets = self.subsets
        train, dev = subsets["train"], subsets["dev"]
        subsets["train"] = assign_lemmas(train, self.lexicon, self.pos)
        subsets["dev"] = assign_lemmas(train + dev, self.lexicon, self.pos)[len(train) :]
        known_lemmas = other_lemmas | {e.lemma for e, _ in subsets["train"] + subsets["dev"]}
        lemmatizer = Lemmatizer(known_lemmas, self.pos)
        for name in ("test", "instances", *UNLABELLED_SUBSETS):
            subsets[name] = [
                (e._replace(lemma=lemmatizer.list_lemmas(e.lemma, not e.word_form)[0]), sense)
                for e, sense in subsets[name]
            ]
        for name in UNLABELLED_SUBSETS:
            subsets[name] = [row for row in subsets[name] if row[0].lemma in known_lemmas]

    def add_glosses(self) -> None:
        """Add `lemma: definition` for each sense, with the first lemma that it occurs with."""
        taxonomy, corpus = self.lexicon.taxonomy, self.subsets["train"] + self.subsets["dev"]
        lemma_by_sense = {
            s: e.lemma for e, sense in reversed(corpus) for s in (sense, *e.other_senses)
        }
        for sense, lemma in sorted(lemma_by_sense.items()):
            if gloss := taxonomy.glosses[sense]:
                name, text = taxonomy.names[sense], format_definition(lemma, gloss)
                example = Example(name, f"the gloss of {name}", "", text, 0, len(lemma), lemma, [])
                self.subsets["glosses"].append((example, sense))

    def add_definitions(self) -> None:
        """Add every sense under the root. Its name within its definition is an example of it."""
        for sense in self._list_entries():
            definition = terms.create_definition(self.lexicon, sense, with_synonyms=True)
            name = definition._replace(end=len(self.lexicon.words[sense][0]))
            self.subsets["definitions"].append((definition, sense))
            self.subsets["glosses"].append((name, sense))

    def add_terms(self, merged_splits: tuple[str, ...]) -> None:
        """Each term's definition is an example in its split. Its names are further examples."""
        definitions = {
            sense: terms.create_definition(self.lexicon, sense, with_synonyms=False)
            for sense in self._list_entries()
        }
        fold = self.settings.dev_fold_index
        for sense, split in terms.split_terms(self.lexicon, definitions, self.root, fold).items():
            if split == "train" or split in (merged_splits or SPLITS):
                subset = "dev" if split in merged_splits else split
                self.subsets[subset].append((definitions[sense], sense))
            self.subsets["glosses"] += ((e, sense) for e in terms.create_names(self.lexicon, sense))

    def _list_entries(self) -> list[int]:
        """Set `listed_entries`, and return their senses."""
        senses = terms.list_defined_senses(self.lexicon, self.subtree)
        self.listed_entries = [(w, s) for s in senses for w in self.lexicon.list_lemmas(s)]
        return senses

    def _split_corpus(self, source: str, corpus: LabelledExamples) -> list[str]:
        """Return each example's split."""
        fold = self.settings.dev_fold_index
        held_out = [split for split in HELD_OUT_SPLITS if self.settings.get_source(split) == source]
        if source == SEMCOR:
            return splits.assign_round_robin([e.document for e, _ in corpus], held_out, fold)
        if source != self.settings.train:
            return held_out * len(corpus)
        rows = assign_lemmas([r for r in corpus if r[1] in self.subtree], self.lexicon, self.pos)
        examples = [example for example, _ in rows]
        senses = [sense for _, sense in rows]
        assigned, split_by_document = splits.split_user_corpus(examples, senses, held_out, fold)
        split_by_position = {e.position: s for e, s in zip(examples, assigned, strict=True)}
        # An example outside the root follows its document.
        return [
            split_by_position.get(e.position) or split_by_document.get(e.document, "train")
            for e, _ in corpus
        ]

    def add_split(self, split: str, corpus: LabelledExamples) -> None:
        subsets, counts = self.subsets, self.skipped_counts[split]
        source, get_key = self.settings.get_source(split), cache(normalize_sentence)
        # A framework set must stay complete to match published results, and ALL contains dev.
        earlier = [] if source in FRAMEWORK_SETS else subsets["train"] + subsets["dev"]
        earlier_keys = {get_key(example.text) for example, _ in earlier}
        for example, sense in corpus:
            if example.duplicate_count:
                counts["merged_duplicate"] += example.duplicate_count
            is_repeat = bool(earlier_keys) and get_key(example.text) in earlier_keys
            has_root_pos = not example.pos or self.pos in (None, example.pos)
            if sense in self.subtree and not is_repeat:
                subsets[split].append((example, sense))
                continue
            if sense in self.subtree:
                counts["sentence_in_another_split"] += 1
                self._skipped_examples[split].append((example, sense))
                continue
            if sense in self.instances:
                counts["instance_of"] += 1
            elif sense < 0 and source == SEMCOR and has_root_pos:
                counts["unknown_key"] += 1
            else:
                counts["outside_root"] += 1
            if split == "test" and sense in self.instances:
                subsets["instances"].append((example, -1))
            elif split != "train" and example.document and has_root_pos and not is_repeat:
                subsets[f"{split}_unlabelled"].append((example, -1))
