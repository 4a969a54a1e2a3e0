"""The settings that select the data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from core.config.annotations import AppliesIf, SettingTag
from core.config.registry import SettingsModel
from core.utils.errors import InputError

SEMCOR = "semcor"
FRAMEWORK_SETS = ("senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "all")
PUBLIC_CORPORA = (SEMCOR, *FRAMEWORK_SETS)
SPLITS = ("train", "dev", "test")
HELD_OUT_SPLITS = SPLITS[1:]
DEV_FOLD_COUNT = 7
TERMS = "terms"
"""The source that consists of the taxonomy's own names and definitions."""
TERM_DEFAULTS = {
    "train": TERMS,
    "encoder": "sentence-transformers/all-mpnet-base-v2",
    "pooling": "last",
}
InventoryKind = Literal["training", "taxonomy", "terms"]
"""The setting `inventory` or, for taxonomy expansion, `terms`."""

INPUT_PATH = (SettingTag.TEXT, SettingTag.PATH, SettingTag.INPUT)


class DataSettings(SettingsModel):
    root: Annotated[str | None, SettingTag.TEXT, SettingTag.INPUT] = None
    """The sense at the top of the data set: a synset such as `entity.n.01`, `verbs`, or a node of
    `taxonomy`. Unset, it is `living_thing.n.01`, or the top of `taxonomy`."""
    taxonomy: Annotated[str | None, *INPUT_PATH, SettingTag.CROSS_CHECKED] = None
    """An OBO, OWL or SKOS file, or a table of `child` and `parent`, instead of WordNet 3.0."""
    train: Annotated[str, *INPUT_PATH, SettingTag.CROSS_CHECKED] = SEMCOR
    """`semcor`, a framework set or a file. With a `taxonomy` the default is `terms`: its own names
    and definitions."""
    dev: Annotated[str | None, *INPUT_PATH, SettingTag.CROSS_CHECKED] = None
    """The same choices. Unset, or the same as `train`, it is an eighth held out from `train`."""
    test: Annotated[str | None, *INPUT_PATH, SettingTag.CROSS_CHECKED] = None
    """As `dev`."""
    dev_fold: Annotated[
        Annotated[int, Field(ge=0, lt=DEV_FOLD_COUNT)] | None,
        AppliesIf(
            lambda s: s.get_source("dev") == s.train, "a dev set that is held out from `train`"
        ),
    ] = None
    """Which of the seven eighths of `train` that are not test is dev. Unset, a study assigns them
    round-robin to its blocks and replicates, and any other run has 0."""
    wsdeval: Annotated[str | None, *INPUT_PATH] = None
    """The WSD Evaluation Framework's directory or zip. Unset, it is downloaded when needed."""
    inventory: Annotated[
        Literal["training", "taxonomy"],
        SettingTag.INPUT,
        SettingTag.CROSS_CHECKED,
        SettingTag.SWITCH,
    ] = "training"
    """The senses that can be predicted: those of `train`, or every sense under `root`, through its
    definition."""
    glosses: Annotated[
        bool,
        SettingTag.INPUT,
        AppliesIf(lambda s: s.inventory_kind == "training", "sentences and `inventory: training`"),
    ] = False
    """Use each training sense's gloss as one more example."""

    @property
    def inventory_kind(self) -> InventoryKind:
        return "terms" if self.train == TERMS else self.inventory

    @property
    def dev_fold_index(self) -> int:
        """It is 0 wherever `dev_fold` does not apply."""
        return (self.dev_fold or 0) * (self.get_source("dev") == self.train)

    def get_source(self, split: str) -> str:
        return getattr(self, split) or self.train

    @property
    def is_tested_on_semcor(self) -> bool:
        """Also true for a file such as the framework's semcor.data.xml."""
        return SEMCOR in Path(self.get_source("test")).name.lower()

    @property
    def user_files(self) -> list[str]:
        sources = dict.fromkeys(map(self.get_source, SPLITS))
        return [source for source in sources if source not in (*PUBLIC_CORPORA, TERMS)]

    def check_sources(self, refit: bool) -> None:
        if TERMS in (sources := set(map(self.get_source, SPLITS))):
            if not self.taxonomy or self.inventory != "training":
                raise InputError(f"train: `{TERMS}` needs a `taxonomy`, and `inventory: training`.")
            if sources != {TERMS}:
                raise InputError(
                    "taxonomy: without `train`, dev and test are held-out leaves. Set `train` to "
                    "your sentences, or score other terms with `python -m core.evaluate`."
                )
        if self.taxonomy and any(self.get_source(split) in PUBLIC_CORPORA for split in SPLITS):
            raise InputError("taxonomy: set train, and dev and test if given, to your own files.")
        dev, test = self.get_source("dev"), self.get_source("test")
        for split, source in (("dev", dev), ("test", test)):
            if source != self.train and _do_sources_overlap(self.train, source):
                raise InputError(f"{split}: {source} overlaps train. Choose another set.")
        if dev == test and dev not in (self.train, SEMCOR):
            raise InputError(f"`test` must differ from `dev`; both are {dev!r}.")
        if refit and dev != test and _do_sources_overlap(dev, test):
            raise InputError(f"refit: it would train on {dev}, which overlaps test. Change dev.")


def get_term_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults that change if the given `values` have a taxonomy but no sentences."""
    return TERM_DEFAULTS if values.get("taxonomy") and values.get("train", TERMS) == TERMS else {}


def _do_sources_overlap(first: str, second: str) -> bool:
    return "all" in (first, second) and {first, second} <= set(FRAMEWORK_SETS)
