"""From the data settings to a Dataset: read, split, filter by root, lemmatise and index."""

from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path

from core.config.data_settings import FRAMEWORK_SETS, SEMCOR, SPLITS, DataSettings
from core.data import framework
from core.data.dataset import Dataset
from core.data.examples import Example
from core.data.indexing import index_examples
from core.data.lexicon import Lexicon
from core.data.semcor import get_semcor_cache_path
from core.data.sources import LabelledExamples, hash_source, read_source, resolve_labels
from core.data.subsets import SubsetBuilder
from core.data.taxonomy import Taxonomy
from core.data.taxonomy_file import read_taxonomy
from core.data.wordnet import get_wordnet_cache_path, load_wordnet
from core.utils import cache
from core.utils.errors import InputError, TooFewItemsError
from core.utils.hashing import hash_file

MIN_SENSES, MIN_EXAMPLES = 2, 8
READER_VERSION = 1
"""Increment it when a user's file gives another data set. Cached vectors stay valid."""


class SourceFiles:
    """The parsed taxonomy and corpora. They are read on first use, and all dev folds share them."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings

    @cached_property
    def lexicon(self) -> Lexicon:
        taxonomy = self.settings.taxonomy
        return read_taxonomy(Path(taxonomy)) if taxonomy else load_wordnet()

    @cached_property
    def corpora(self) -> dict[str, LabelledExamples]:
        return {
            source: resolve_labels(
                read_source(source, self.settings.wsdeval), self.lexicon, strict=source != SEMCOR
            )
            for source in dict.fromkeys(map(self.settings.get_source, SPLITS))
        }


def load_dataset(
    settings: DataSettings, merged_splits: tuple[str, ...] = (), files: SourceFiles | None = None
) -> Dataset:
    """Read from the cache, unless a setting or a file's content has changed.

    With `merged_splits`, dev consists of those splits and test is empty.
    """
    path = cache.get_entry_path(
        "datasets",
        READER_VERSION,
        [field.name for field in fields(Dataset)],
        [hash_source(settings.get_source(split), settings.wsdeval) for split in SPLITS],
        [settings.get_source(split) == settings.train for split in SPLITS],
        settings.taxonomy and hash_file(Path(settings.taxonomy)),
        settings.root,
        settings.glosses,
        settings.inventory_kind,
        settings.is_tested_on_semcor,
        merged_splits,
        settings.dev_fold_index,
    )
    archive = cache.read_or_build_entry(
        path, lambda: build_dataset(settings, merged_splits, files).to_archive()
    )
    return Dataset.from_archive(archive)


def needs_download(settings: DataSettings) -> bool:
    """Return whether building the data set might download a corpus."""
    sources = set(map(settings.get_source, SPLITS))
    paths = [get_wordnet_cache_path()] * (not settings.taxonomy)
    paths += [get_semcor_cache_path()] * (SEMCOR in sources)
    lacks_framework = not settings.wsdeval and not sources.isdisjoint(FRAMEWORK_SETS)
    return lacks_framework or not all(path.exists() for path in paths)


def check_wordnet_inputs(settings: DataSettings) -> None:
    """Validate users' files without a download. Labels and `root` need a cached WordNet."""
    has_wordnet = get_wordnet_cache_path().exists()
    lexicon = load_wordnet() if has_wordnet else Lexicon(Taxonomy([], [], [], []), "")
    for source in map(settings.get_source, SPLITS):
        if settings.wsdeval and source in FRAMEWORK_SETS:
            framework.read_set_files(source, settings.wsdeval)
    for source in settings.user_files:
        resolve_labels(read_source(source, None), lexicon, strict=has_wordnet)
    if has_wordnet:
        _find_root(settings, lexicon)


def build_dataset(
    settings: DataSettings, merged_splits: tuple[str, ...] = (), files: SourceFiles | None = None
) -> Dataset:
    files = files or SourceFiles(settings)
    builder = SubsetBuilder(settings, files.lexicon, _find_root(settings, files.lexicon))
    if settings.inventory_kind == "terms":
        builder.add_terms(merged_splits)
        dataset = index_examples(builder, [])
    else:
        dataset = index_examples(builder, _add_sources(builder, files.corpora, merged_splits))
    return replace(dataset, fingerprint=dataset.compute_fingerprint())


def _add_sources(
    builder: SubsetBuilder, corpora: dict[str, LabelledExamples], merged_splits: tuple[str, ...]
) -> list[Example]:
    """Return all their examples, including those that are skipped."""
    settings, lexicon = builder.settings, builder.lexicon
    builder.add_corpora(corpora)
    _check_size(builder.subsets, lexicon.taxonomy.format_sense(builder.root))
    if not builder.subsets["test"] and builder.skipped_counts["test"]["sentence_in_another_split"]:
        raise InputError(f"test: every sentence of {settings.test} is also in train or dev.")
    if merged_splits:
        builder.merge_held_out_splits(merged_splits)
    if settings.inventory_kind == "taxonomy":
        builder.add_definitions()
    builder.lemmatize_subsets({lemma for lemma, _ in builder.listed_entries})
    if settings.glosses and settings.inventory_kind == "training":
        builder.add_glosses()
    return [example for corpus in corpora.values() for example, _ in corpus]


def _find_root(settings: DataSettings, lexicon: Lexicon) -> int:
    name = settings.root or lexicon.default_root
    root = lexicon.find_sense(name)
    if root is None:
        hint = lexicon.suggest_sense(name)
        raise InputError(f"root: {name!r} is not in {settings.taxonomy or 'WordNet 3.0'}.{hint}")
    return root


def _check_size(subsets: dict[str, LabelledExamples], root_name: str) -> None:
    sense_count = len({sense for _, sense in subsets["train"]})
    example_count = len(subsets["train"])
    if sense_count < MIN_SENSES or example_count < MIN_EXAMPLES or not subsets["dev"]:
        raise TooFewItemsError(
            f"root: {root_name} has too few examples: {example_count} of {sense_count} senses for "
            f"training and {len(subsets['dev'])} for dev, where at least {MIN_EXAMPLES} of "
            f"{MIN_SENSES} senses and 1 are needed. Choose a higher root or add examples."
        )
