"""A study's files: a checkpoint for each running trial, and the results of the best trials."""

import re
from collections.abc import Iterator

from core.migrations import migrate_result
from core.utils.archive import ArrayArchive
from core.utils.console import stderr
from core.utils.errors import CorruptFileError, summarize_error
from core.utils.files import StorageDirectory
from study.storage.repository import StudyRepository
from study.storage.trial import Trial


def get_checkpoint_file_name(trial_number: int) -> str:
    return f"trial-{trial_number}.checkpoint.safetensors"


def get_result_file_name(trial_number: int) -> str:
    """A result is the archive of a finished trial's model and its test metrics."""
    return f"trial-{trial_number}.model.safetensors"


def get_study_directory(repository: StudyRepository, root: str | None = None) -> StorageDirectory:
    """By default it is relative to the store, so that the store can be moved."""
    attributes = repository.attributes
    root = root or attributes["checkpoints"] or str(repository.store.path / "checkpoints")
    return StorageDirectory(root) / f"{repository.name}-{attributes['uid']}"


def read_result(repository: StudyRepository, trial: Trial) -> ArrayArchive | None:
    """Return a trial's model and test results, or None if they are deleted or corrupt."""
    try:
        result = get_study_directory(repository).read_archive(get_result_file_name(trial.number))
    except CorruptFileError as error:
        stderr.print(str(error))
        return None
    return result and migrate_result(result)


def has_trial_metrics(result: ArrayArchive, trial: Trial) -> bool:
    """A model that was trained again may differ from the one that the trial tested."""
    metrics = result.metadata["test"].items()
    return all(abs(trial.metrics.get(name, value) - value) <= 1e-6 for name, value in metrics)


def write_result(repository: StudyRepository, trial: Trial, result: ArrayArchive) -> None:
    """A result with other test metrics is not stored, because it would pass for the trial's."""
    if has_trial_metrics(result, trial):
        get_study_directory(repository).write_archive(get_result_file_name(trial.number), result)


def delete_stale_files(
    directory: StorageDirectory, running: set[int], retained: set[int], has_writers: bool
) -> None:
    """Keep the files of the `running` trials and the results of the `retained` ones.

    Temporary files of running trials are deleted too, unless `has_writers`.
    """
    kept_names = {
        *map(get_result_file_name, retained | running),
        *map(get_checkpoint_file_name, running),
    }
    for name in directory.list_files():
        match = re.match(r"trial-(\d+)\.", name)
        if match and name not in kept_names and not (has_writers and int(match[1]) in running):
            directory.delete_file(name)


def move_checkpoints(repository: StudyRepository, root: str) -> None:
    """Copy the files to `root`. If one cannot be written there, the study keeps its directory."""
    destination = get_study_directory(repository, root)
    for name, archive in _read_intact_archives(get_study_directory(repository)):
        destination.write_archive(name, archive)
    repository.set_attribute("checkpoints", root)


def _read_intact_archives(directory: StorageDirectory) -> Iterator[tuple[str, ArrayArchive]]:
    """Report and skip what is unreadable, because that may be the reason for the move."""
    try:
        names = [name for name in directory.list_files() if name.endswith(".safetensors")]
    except OSError as error:
        stderr.print(
            f"Cannot list {directory.uri}, so no checkpoint or model is moved, and unfinished "
            f"trials restart: {summarize_error(error)}"
        )
        return
    for name in names:
        try:
            if archive := directory.read_archive(name):
                yield name, archive
        except (OSError, CorruptFileError) as error:
            stderr.print(
                f"Cannot move {name}, so its trial is trained again if it is needed: "
                f"{summarize_error(error)}"
            )
