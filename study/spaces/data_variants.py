"""A data variant is one combination of data set and encoder. The driver prepares each one once."""

from dataclasses import dataclass
from functools import cached_property

from core.config.settings import INPUT_SETTINGS, Settings
from core.data.build import load_dataset
from core.data.dataset import Dataset
from core.encoding.compatibility import check_encoder_runs
from core.encoding.pretrained import EncoderFiles, fetch_encoder_files
from core.encoding.vector_cache import BatchEncoder, encode_batches
from core.evaluation.items import check_items
from core.evaluation.registry import get_selection_metric
from core.training.inputs import Inputs, load_inputs, prefetch_encoder
from core.utils.console import stderr
from core.utils.hashing import hash_values
from study.spaces.space import Space, get_variant_name


@dataclass
class DataVariant:
    settings: Settings
    dataset: Dataset
    encoder_files: EncoderFiles
    run_batches: BatchEncoder = encode_batches
    """It takes effect if it is set before `inputs` is first read."""

    def get_fingerprint(self, with_documents: bool) -> str:
        dataset_fingerprint = self.dataset.get_fingerprint(with_documents)
        return hash_values(dataset_fingerprint, self.encoder_files.fingerprint)

    @cached_property
    def inputs(self) -> Inputs:
        return load_inputs(self.settings, self.dataset, self.encoder_files, self.run_batches)


def load_data_variants(space: Space, encoder_revisions: dict[str, str]) -> dict[str, DataVariant]:
    """Read and validate all the data. Encoding, which is slow, waits until `inputs` is read."""
    datasets: dict[str, tuple[Settings, Dataset]] = {}
    for params in space.list_combinations((*INPUT_SETTINGS, "model", "select_by", "rule")):
        settings, name = space.build_settings(params), get_variant_name(params)
        if name not in datasets:
            prefetch_encoder(settings, encoder_revisions.get(settings.encoder))
            datasets[name] = settings, load_dataset(settings)
            stderr.print(datasets[name][1].format_summary())
        if settings.uses_documents:  # Its inputs are a superset of the other rules'.
            datasets[name] = settings, datasets[name][1]
        check_items(datasets[name][1], settings, [*space.objective, get_selection_metric(settings)])
    encoder_names = dict.fromkeys(settings.encoder for settings, _ in datasets.values())
    encoder_files = {
        name: fetch_encoder_files(name, encoder_revisions.get(name)) for name in encoder_names
    }
    for settings, _ in datasets.values():
        check_encoder_runs(encoder_files[settings.encoder], settings)
    return {
        name: DataVariant(settings, dataset, encoder_files[settings.encoder])
        for name, (settings, dataset) in datasets.items()
    }


def compute_fingerprints(space: Space, variants: dict[str, DataVariant]) -> dict[str, str]:
    """Return fingerprints by variant name, plus ones with documents for `rule: discourse`."""
    fingerprints = {name: v.get_fingerprint(with_documents=False) for name, v in variants.items()}
    for params in space.list_combinations((*INPUT_SETTINGS, "rule")):
        if space.build_settings(params).uses_documents:
            variant = variants[get_variant_name(params)]
            key = space.get_fingerprint_key(params)
            fingerprints[key] = variant.get_fingerprint(with_documents=True)
    return fingerprints
