"""A data variant is one combination of data set and encoder. The driver prepares each one once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from core.config.settings import INPUT_SETTINGS, Settings
from core.data.build import SourceFiles, load_dataset
from core.data.dataset import Dataset
from core.encoding.compatibility import check_encoder_runs
from core.encoding.pretrained import EncoderFiles, fetch_encoder_files
from core.encoding.vector_cache import BatchEncoder, encode_batches
from core.evaluation.items import check_items, count_items
from core.evaluation.registry import get_selection_metric
from core.training.inputs import Inputs, load_fold_inputs, prefetch_encoder
from core.utils.console import stderr
from core.utils.errors import TooFewItemsError
from core.utils.hashing import hash_values
from study.spaces.space import Params, Space, get_data_key, get_variant_name

ItemCounts = dict[str, dict[str, int]]
"""By split, then by kind."""


@dataclass(frozen=True)
class FoldData:
    params: Params
    """The searched settings that select it, and its `dev_fold` if the study rotates folds."""
    dataset: Dataset
    item_counts: ItemCounts


@dataclass
class DataVariant:
    settings: Settings
    datasets: dict[int, Dataset]
    """By dev fold."""
    encoder_files: EncoderFiles
    run_batches: BatchEncoder = encode_batches
    """It takes effect if it is set before `inputs` is first read."""

    def get_fingerprint(self, dev_fold: int, with_documents: bool) -> str:
        dataset_fingerprint = self.datasets[dev_fold].get_fingerprint(with_documents)
        return hash_values(dataset_fingerprint, self.encoder_files.fingerprint)

    @cached_property
    def inputs(self) -> dict[int, Inputs]:
        datasets = [*self.datasets.values()]
        inputs = load_fold_inputs(self.settings, datasets, self.encoder_files, self.run_batches)
        return dict(zip(self.datasets, inputs, strict=True))


@dataclass(frozen=True)
class StudyData:
    space: Space
    """With its `unusable_folds`."""
    variants: dict[str, DataVariant]
    item_counts: dict[str, ItemCounts]
    """By `get_data_key`."""


class FoldLoader:
    """Reads and validates a space's data sets, one dev fold at a time."""

    def __init__(self, space: Space, load: Callable[..., Dataset] = load_dataset) -> None:
        self.space, self._load = space, load
        self.combinations = space.list_combinations((*INPUT_SETTINGS, "model", "select_by", "rule"))
        self.errors: dict[int, TooFewItemsError] = {}
        self._files: dict[str, SourceFiles] = {}
        self._loaded: dict[str, FoldData] = {}

    def load_folds(self, max_count: int | None = None) -> list[FoldData]:
        """Skip a fold that some run cannot use. If that is every fold, raise the first's error."""
        by_fold: list[list[FoldData]] = []
        for fold in self.space.dev_folds or [0]:
            try:
                if len(by_fold) != max_count:
                    by_fold.append([self._load_fold(params, fold) for params in self.combinations])
            except TooFewItemsError as error:
                self.errors[fold] = error
        if not by_fold:
            raise next(iter(self.errors.values()))
        return [*{id(data): data for fold_data in by_fold for data in fold_data}.values()]

    def _load_fold(self, params: Params, fold: int) -> FoldData:
        params = self.space.add_fold(params, fold)
        settings, key = self.space.build_settings(params), get_data_key(params)
        if key not in self._loaded:
            files = self._files.setdefault(get_variant_name(params), SourceFiles(settings))
            dataset = self._load(settings, files=files)
            self._loaded[key] = FoldData(params, dataset, count_items(dataset, ("dev", "test")))
        data, names = self._loaded[key], [*self.space.objective, get_selection_metric(settings)]
        check_items(data.dataset, settings, names, data.item_counts["dev"])
        return data


def load_study_data(space: Space, encoder_revisions: dict[str, str]) -> StudyData:
    """Read and validate all the data. Encoding, which is slow, waits until `inputs` is read."""
    loader, runs = FoldLoader(replace(space, unusable_folds=[])), dict[str, Settings]()
    for params in loader.combinations:
        settings, name = space.build_settings(params), get_variant_name(params)
        if name not in runs:
            prefetch_encoder(settings, encoder_revisions.get(settings.encoder))
        if name not in runs or settings.uses_documents:  # Its inputs include the other rules'.
            runs[name] = settings
    folds, datasets = loader.load_folds(), {name: dict[int, Dataset]() for name in runs}
    for data in folds:
        if not (by_fold := datasets[get_variant_name(data.params)]):
            stderr.print(data.dataset.format_summary())
        by_fold[space.build_settings(data.params).dev_fold_index] = data.dataset
    if errors := loader.errors:
        numbers = ", ".join(map(str, sorted(errors)))
        stderr.print(f"Skipping dev_fold {numbers}: {next(iter(errors.values()))}")
    encoder_files = {
        name: fetch_encoder_files(name, encoder_revisions.get(name))
        for name in dict.fromkeys(settings.encoder for settings in runs.values())
    }
    for settings in runs.values():
        check_encoder_runs(encoder_files[settings.encoder], settings)
    return StudyData(
        replace(space, unusable_folds=sorted(errors)),
        {
            name: DataVariant(s, datasets[name], encoder_files[s.encoder])
            for name, s in runs.items()
        },
        {get_data_key(data.params): data.item_counts for data in folds},
    )


def compute_fingerprints(space: Space, variants: dict[str, DataVariant]) -> dict[str, str]:
    """Return them by `Space.get_fingerprint_key`."""
    fingerprints = {}
    for combination in space.list_combinations((*INPUT_SETTINGS, "rule")):
        for params in (space.add_fold(combination, fold) for fold in space.dev_folds or [0]):
            settings, variant = space.build_settings(params), variants[get_variant_name(params)]
            fingerprints[space.get_fingerprint_key(params)] = variant.get_fingerprint(
                settings.dev_fold_index, settings.uses_documents
            )
    return fingerprints
