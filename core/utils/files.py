"""Atomic writes, and a directory of archives on a disk or in an object store."""

import contextlib
import os
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from core.utils.archive import ArrayArchive


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@dataclass(frozen=True)
class StorageDirectory:
    uri: str
    """A path, or a URI that pyarrow supports, such as s3://bucket/prefix."""

    @cached_property
    def _filesystem_and_path(self) -> tuple[Any, str]:
        from pyarrow import fs

        if "://" not in self.uri:
            return fs.LocalFileSystem(), Path(self.uri).absolute().as_posix()
        filesystem, path = fs.FileSystem.from_uri(self.uri)
        return filesystem, path.rstrip("/")

    def __truediv__(self, name: str) -> "StorageDirectory":
        path, separator, query = (
            self.uri.partition("?") if "://" in self.uri else (self.uri, "", "")
        )
        return StorageDirectory(f"{path.rstrip('/')}/{name}{separator}{query}")

    def write_archive(self, name: str, archive: ArrayArchive) -> None:
        filesystem, path = self._filesystem_and_path
        data = archive.to_bytes()
        if filesystem.type_name == "local":
            write_atomically(Path(path, name), data)
            return
        # An upload to an object store is atomic already.
        with filesystem.open_output_stream(f"{path}/{name}") as stream:
            stream.write(data)

    def read_archive(self, name: str) -> ArrayArchive | None:
        """Return None if the file is missing. Raise CorruptFileError if it is corrupt."""
        filesystem, path = self._filesystem_and_path
        try:
            with filesystem.open_input_file(f"{path}/{name}") as file:
                return ArrayArchive.from_bytes(file.read(), f"{path}/{name}")
        except FileNotFoundError:
            return None

    def list_files(self) -> list[str]:
        from pyarrow import fs

        filesystem, path = self._filesystem_and_path
        entries = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return sorted(entry.base_name for entry in entries)

    def delete_file(self, name: str) -> None:
        filesystem, path = self._filesystem_and_path
        with contextlib.suppress(FileNotFoundError):
            filesystem.delete_file(f"{path}/{name}")
