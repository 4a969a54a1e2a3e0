"""The exported model: a directory of JSON and safetensors."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import safetensors.numpy
from safetensors import SafetensorError

from core.config.component_loader import TRUST_HINT, read_component_source, trust_component
from core.config.components import GeometryFile, list_stored_files
from core.config.settings import PATH_SETTINGS
from core.encoding.pretrained import EncoderFiles, fetch_encoder_files
from core.migrations import migrate_model
from core.utils.archive import ArrayArchive
from core.utils.errors import InputError
from core.utils.hashing import hash_values
from core.utils.temporary import STAGING_PREFIX, create_locked_directory
from core.utils.text import read_text

KEY_FILE_NAME = "test.key.txt"


def check_output_directory(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not an empty directory. Choose another.")


def write_model_directory(
    directory: Path,
    model: ArrayArchive,
    key_file: str = "",
    extra_files: dict[str, str] | None = None,
    copy_encoder: bool = True,
) -> None:
    """Write it atomically. `key_file` has the run's predictions on test.

    Without `copy_encoder`, an encoder from the hub is stored by name only.
    """
    check_output_directory(directory)
    settings = model.metadata["settings"]
    # Store only file names: the model does not need its training files, and paths may be private.
    paths = {k: settings[k] for k in PATH_SETTINGS if Path(settings[k] or "").is_absolute()}
    names = {key: Path(path).name for key, path in paths.items()}
    if len(set(names.values())) < len(set(paths.values())):
        names = {key: f"{key}/{name}" for key, name in names.items()}
    metadata = model.metadata | {"settings": settings | names}
    tensors = safetensors.numpy.save(model.arrays)
    texts = {"model.json": json.dumps(metadata | {"checksums": _hash_files(metadata, tensors)})}
    texts |= {file.file_name: file.source for file in list_stored_files(settings)}
    if key_file:
        texts[KEY_FILE_NAME] = key_file
    directory.parent.mkdir(parents=True, exist_ok=True)
    with create_locked_directory(directory.parent, STAGING_PREFIX) as temporary:
        staging = Path(temporary, "model")
        staging.mkdir()
        (staging / "model.safetensors").write_bytes(tensors)
        for name, text in (texts | (extra_files or {})).items():
            (staging / name).write_text(text, encoding="utf-8")
        if copy_encoder or "encoder" in paths:
            (staging / "encoder").mkdir()
            for path in _fetch_matching_encoder(settings["encoder"], model).paths:
                shutil.copyfile(path, staging / "encoder" / path.name)
        staging.rename(directory)


def read_model_directory(
    directory: Path, trust_code: bool = False
) -> tuple[ArrayArchive, EncoderFiles]:
    if not (directory / "model.json").is_file():
        raise InputError(
            f"{directory}: not a model directory. `python -m study.export` writes one."
        )
    try:
        metadata = json.loads(read_text(directory / "model.json"))
        tensors = (directory / "model.safetensors").read_bytes()
        checksums = metadata.pop("checksums", None)
        model = migrate_model(ArrayArchive(safetensors.numpy.load(tensors), metadata))
        for name, actual in _hash_files(metadata, tensors).items() if checksums else ():
            if actual != checksums[name]:
                raise ValueError(f"the checksum of {name} does not match")
        # The user reviews the copy, so it must be what is executed.
        file = _get_geometry_file(model)
        if file and read_component_source(directory / file.file_name) != file.source:
            raise ValueError(f"{file.file_name} differs from the file that it was trained with")
    except (ValueError, LookupError, TypeError, AttributeError, OSError, SafetensorError) as error:
        raise InputError(f"{directory}: the model is damaged ({error}). Export it again.") from None
    if file:
        if not trust_code:
            raise InputError(
                f"The model needs to execute {directory / file.file_name}. {TRUST_HINT}"
            )
        trust_component(file)
    copy = directory / "encoder"
    name = str(copy) if copy.is_dir() else model.metadata["settings"]["encoder"]
    return model, _fetch_matching_encoder(name, model)


def _get_geometry_file(model: ArrayArchive) -> GeometryFile | None:
    """Prediction executes no strategy or loss term, so only this file needs trust."""
    files = list_stored_files(model.metadata["settings"])
    return next((file for file in files if isinstance(file, GeometryFile)), None)


def _hash_files(metadata: dict[str, Any], tensors: bytes) -> dict[str, str]:
    return {
        "model.json": hash_values(metadata),
        "model.safetensors": hashlib.sha256(tensors).hexdigest(),
    }


def check_encoder(files: EncoderFiles, name: str, model: ArrayArchive) -> None:
    if files.fingerprint != model.metadata["encoder_fingerprint"]:
        raise InputError(f"encoder: the files of {name} differ from those used in training.")


def _fetch_matching_encoder(name: str, model: ArrayArchive) -> EncoderFiles:
    files = fetch_encoder_files(name, model.metadata.get("encoder_revision"))
    check_encoder(files, name, model)
    return files
