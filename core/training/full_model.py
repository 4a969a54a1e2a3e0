"""The full model, for deployment: a run's trained network with the held-out examples added."""

from dataclasses import replace

import numpy as np

from core.config.data_settings import HELD_OUT_SPLITS
from core.config.settings import Settings
from core.data.build import load_dataset
from core.encoding.pretrained import EncoderFiles
from core.inference.model import Calibration
from core.training.inputs import load_inputs
from core.training.model_builder import ModelBuilder
from core.utils import hardware
from core.utils.archive import ArrayArchive


def list_omitted_splits(settings: Settings) -> tuple[str, ...]:
    """Return the held-out splits that the tested model lacks, except public evaluation sets."""
    own_sources = {settings.train, *settings.user_files}
    held_out = ("test",) if settings.refit else HELD_OUT_SPLITS
    return tuple(split for split in held_out if settings.get_source(split) in own_sources)


def build_full_model(
    settings: Settings, tested_model: ArrayArchive, files: EncoderFiles | None = None
) -> ArrayArchive:
    """The weights and the calibration stay. Prototypes and features are built from all splits."""
    if not (omitted := list_omitted_splits(settings)):
        return tested_model
    inputs = load_inputs(
        settings, load_dataset(settings, ("dev",) * settings.refit + omitted), files
    )
    builder = ModelBuilder(settings, inputs, hardware.get_default_device(), ("train", "dev"))
    builder.network.load_weights(tested_model.get_section("weights").arrays)
    calibration = Calibration.from_json(tested_model.metadata["calibration"])
    model = builder.build_model(calibration)
    # It keeps the calibration, whose dev set may be in neither of these splits.
    hashes = tested_model.get_section("provenance").arrays["text_hashes"]
    provenance = replace(
        model.provenance, text_hashes=np.union1d(model.provenance.text_hashes, hashes)
    )
    return replace(model, provenance=provenance).to_archive()
