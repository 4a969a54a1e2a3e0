"""Reading an ontology file that may be inside a zip or gzip file."""

import gzip
import zipfile
import zlib
from pathlib import Path, PurePath

from core.utils.errors import InputError
from core.utils.text import check_file

ONTOLOGY_SUFFIXES = (".obo", ".owl", ".rdf", ".rdfs", ".xml", ".skos", ".ttl", ".nt")
COMPRESSED_SUFFIXES = (".zip", ".gz")
MAX_ONTOLOGY_BYTES = 1 << 30
"""After decompression."""


def read_ontology_bytes(path: Path) -> bytes:
    """An archive's size is checked first, without keeping its content in memory."""
    check_file(path, MAX_ONTOLOGY_BYTES)
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                member = archive.getinfo(_find_member(path, archive))
                _check_size(path, member.file_size)
                with archive.open(member) as file:
                    return file.read(member.file_size + 1)
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as gzip_file:
                _check_size(path, gzip_file.seek(MAX_ONTOLOGY_BYTES + 1))
                gzip_file.rewind()
                return gzip_file.read()
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be decompressed ({error}).") from None
    return path.read_bytes()


def _check_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_ONTOLOGY_BYTES:
        raise InputError(
            f"{path}: larger than the limit of {MAX_ONTOLOGY_BYTES:,} bytes when decompressed."
        )


def _find_member(path: Path, archive: zipfile.ZipFile) -> str:
    """macOS adds a hidden copy of each file's attributes, and Protégé a catalogue."""
    names = [
        name
        for name in archive.namelist()
        if PurePath(name).suffix.lower() in ONTOLOGY_SUFFIXES
        and not PurePath(name).name.startswith((".", "catalog-v"))
    ]
    if len(names) != 1:
        found = ", ".join(names[:5]) or "none"
        raise InputError(
            f"{path}: expected one OBO, OWL or SKOS file in it, and found {found}. "
            "Extract the file to use."
        )
    return names[0]
