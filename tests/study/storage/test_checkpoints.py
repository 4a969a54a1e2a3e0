from pathlib import Path

import pytest

from core.utils.archive import ArrayArchive
from study.spaces.space_file import load_space
from study.storage.checkpoints import (
    get_checkpoint_file_name,
    get_study_directory,
    move_checkpoints,
)
from study.storage.repository import StudyRepository
from study.storage.store import Store

FILE_NAMES = [get_checkpoint_file_name(number) for number in range(4)]


@pytest.fixture
def repository(tmp_path):
    store = Store(tmp_path / "store")
    store.create_if_missing()
    (tmp_path / "s.yaml").write_text("search: {box_dim: [2, 4]}")
    repository = StudyRepository.create_study(store, "s", load_space(tmp_path / "s.yaml"), {})
    for name in FILE_NAMES:
        get_study_directory(repository).write_archive(name, ArrayArchive(metadata={"epoch": 1}))
    return repository


def test_unreadable_files_are_named_and_the_others_are_moved(repository, tmp_path, capsys):
    source = Path(get_study_directory(repository).uri)
    (source / FILE_NAMES[0]).write_bytes(b"corrupt")
    (source / FILE_NAMES[2]).unlink()
    (source / FILE_NAMES[2]).mkdir()  # Unlike a file's mode, it also stops root from reading.
    move_checkpoints(repository, str(tmp_path / "new"))
    assert get_study_directory(repository).list_files() == FILE_NAMES[1::2]
    message = capsys.readouterr().err
    assert [name for name in FILE_NAMES if name in message] == FILE_NAMES[::2]


def test_an_unreadable_directory_is_named_and_replaced(repository, tmp_path, capsys):
    (tmp_path / "loop").symlink_to("loop")
    repository.set_attribute("checkpoints", str(tmp_path / "loop"))
    move_checkpoints(repository, str(tmp_path / "new"))
    assert repository.attributes["checkpoints"] == str(tmp_path / "new")
    assert "unfinished trials restart" in capsys.readouterr().err


def test_a_study_keeps_its_directory_if_the_new_one_is_not_writable(repository, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError):
        move_checkpoints(repository, str(tmp_path / "file"))
    assert get_study_directory(repository).list_files() == FILE_NAMES


def test_moving_back_replaces_outdated_checkpoints(repository, tmp_path):
    move_checkpoints(repository, str(tmp_path / "new"))
    latest = ArrayArchive(metadata={"epoch": 2})
    get_study_directory(repository).write_archive(FILE_NAMES[0], latest)
    move_checkpoints(repository, str(repository.store.path / "checkpoints"))
    assert get_study_directory(repository).read_archive(FILE_NAMES[0]) == latest
