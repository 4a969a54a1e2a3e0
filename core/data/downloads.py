"""Finding or downloading WordNet, SemCor, the WSD Evaluation Framework and the tagger."""

import asyncio
import hashlib
import http.client
import shutil
import socket
import tarfile
import urllib.request
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Literal

from core.utils import cache
from core.utils.console import show_progress, stderr
from core.utils.errors import InputError, RunError, summarize_error
from core.utils.temporary import create_locked_directory

FRAMEWORK_URL = "http://lcl.uniroma1.it/wsdeval/data/WSD_Evaluation_Framework.zip"
CONDA_PACKAGE_VERSION = "2022.05.27"
CONDA_PACKAGE_BYTES = 3_640_000_000
"""Unpacked, for the progress bar."""
NLTK_CORPORA = ("wordnet", "semcor")
TAGGER_NAME, TAGGER_VERSION = "en_core_web_sm", "3.8.0"
TIMEOUT_SECONDS = 30


def fetch_nltk_corpus(name: str) -> Traversable:
    """Try an NLTK installation, then NLTK's downloader, then conda-forge's package."""
    import nltk

    download_directory = cache.get_cache_directory() / "nltk_data"
    with cache.lock_entry(download_directory):
        if corpus := _find_corpus(name, [*map(Path, nltk.data.path), download_directory]):
            return corpus
        failures = []
        staging_directory = download_directory.with_suffix(".partial")
        for origin, download_corpora in (
            ("NLTK's downloader", _download_with_nltk),
            ("conda-forge", _download_from_conda),
        ):
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir(mode=0o700)
            stderr.print(f"Fetching WordNet and SemCor through {origin}")
            try:
                download_corpora(staging_directory)
            except Exception as error:  # The clients' exceptions share no other base class.
                failures.append(f"{origin}: {error}")
                continue
            shutil.rmtree(download_directory, ignore_errors=True)
            staging_directory.rename(download_directory)
            if corpus := _find_corpus(name, [download_directory]):
                return corpus
        shutil.rmtree(staging_directory, ignore_errors=True)
    raise RunError(
        f"Could not download {name} ({'; '.join(failures)}). On a machine with internet access run "
        "`python -m nltk.downloader -d nltk_data wordnet semcor`, copy that directory here and set "
        "NLTK_DATA to it."
    )


def _find_corpus(name: str, directories: list[Path]) -> Traversable | None:
    for directory in directories:
        extracted, zipped = directory / "corpora" / name, directory / "corpora" / f"{name}.zip"
        # Prefer the zip, because the directory may be partially extracted.
        if zipfile.is_zipfile(zipped):
            return zipfile.Path(zipped, f"{name}/")
        if extracted.is_dir():
            return extracted
    return None


def _download_with_nltk(directory: Path) -> None:
    from nltk import downloader

    client = downloader.Downloader(download_dir=str(directory))
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    try:
        with show_progress("Downloading WordNet and SemCor", 100) as advance_progress:
            percent = 0.0
            for message in client.incr_download(list(NLTK_CORPORA), str(directory)):
                if isinstance(message, downloader.ErrorMessage):
                    raise OSError(message.message)
                if isinstance(message, downloader.ProgressMessage):
                    advance_progress(message.progress - percent)
                    percent = message.progress
    finally:
        socket.setdefaulttimeout(previous_timeout)


def _download_conda_package(
    requirement: str, platform: Literal["noarch", "linux-64"], directory: Path
) -> Path:
    import rattler

    gateway = rattler.Gateway(cache_dir=directory / "index")
    query = gateway.query(["conda-forge"], [platform], [requirement], recursive=False)
    record = next(record for records in asyncio.run(query) for record in records)
    package_path = directory / Path(record.file_name).name
    if download_file(record.url, package_path) != record.sha256:
        raise OSError("the package does not match its checksum")
    return package_path


def _download_tagger(path: Path) -> None:
    """It queries the index in a thread, because a notebook's already has an event loop."""
    from rattler.package_streaming import extract

    requirement = f"spacy-model-{TAGGER_NAME} =={TAGGER_VERSION}"
    with create_locked_directory(path.parent) as directory, ThreadPoolExecutor(1) as pool:
        download = pool.submit(_download_conda_package, requirement, "noarch", directory)
        extract(download.result(), directory / "files")
        next(directory.rglob("config.cfg")).parent.rename(path)


def fetch_tagger() -> Path:
    """Return the directory of spaCy's English pipeline. It is data, and PyPI does not have it."""
    path = cache.get_entry_path("taggers", TAGGER_NAME, TAGGER_VERSION)
    with cache.lock_entry(path):
        if path.is_dir():
            return path
        try:
            _download_tagger(path)
        except Exception as error:  # The clients' exceptions share no other base class.
            raise RunError(
                f"Could not download the tagger from conda-forge ({summarize_error(error)}). "
                f"Install it with `python -m spacy download {TAGGER_NAME}`."
            ) from None
    return path


def _download_from_conda(directory: Path) -> None:
    import indexed_bzip2

    package_path = _download_conda_package(
        f"nltk_data =={CONDA_PACKAGE_VERSION}", "linux-64", directory
    )
    prefixes = tuple(f"corpora/{name}/" for name in NLTK_CORPORA)
    with (
        # It decodes bzip2's blocks on all cores, several times faster than the standard library.
        indexed_bzip2.open(str(package_path), parallelization=0) as file,
        tarfile.open(fileobj=file, mode="r:") as tar,
        show_progress("Unpacking WordNet and SemCor", CONDA_PACKAGE_BYTES) as advance_progress,
    ):
        offset = 0
        for member in tar:
            member.name = member.name.removeprefix("lib/nltk_data/")
            if member.isfile() and member.name.startswith(prefixes):
                tar.extract(member, directory, filter="data")
            advance_progress(member.offset - offset)
            offset = member.offset
    package_path.unlink()
    shutil.rmtree(directory / "index", ignore_errors=True)


def download_file(url: str, path: Path) -> bytes:
    """Return the SHA-256 of the downloaded file."""
    checksum = hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "protobox"})
    with (
        urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response,
        path.open("wb") as file,
    ):
        size = int(response.headers.get("Content-Length", 0))
        stderr.print(f"Downloading {url} ({size / 1e6:.0f} MB)")
        with show_progress("Downloading", size or 1) as advance_progress:
            while block := response.read(1 << 20):
                file.write(block)
                checksum.update(block)
                advance_progress(len(block))
        if file.tell() < size:
            raise OSError(f"the download ended after {file.tell():,} of {size:,} bytes")
    return checksum.digest()


def fetch_framework(check_download: Callable[[Path], None], url: str = FRAMEWORK_URL) -> Path:
    """Return the framework's zip. It has no published checksum, so `check_download` parses it."""
    path = cache.get_cache_directory() / "wsdeval.zip"
    with cache.lock_entry(path):
        if not zipfile.is_zipfile(path):
            temporary_path = path.with_suffix(".partial")
            try:
                download_file(url, temporary_path)
                check_download(temporary_path)
                temporary_path.replace(path)
            except (OSError, http.client.HTTPException, InputError) as error:
                raise RunError(
                    f"Could not download the WSD Evaluation Framework from {url} ({error}). "
                    "Give a copy of its directory or zip with --set wsdeval=PATH."
                ) from None
            finally:
                temporary_path.unlink(missing_ok=True)
    return path
