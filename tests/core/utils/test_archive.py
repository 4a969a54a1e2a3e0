import numpy as np
import pytest

from core.utils.archive import ArrayArchive
from core.utils.errors import CorruptFileError, RunError

DATA = ArrayArchive({"x": np.arange(3.0)}, {"a": 1}).to_bytes()


def test_a_flipped_bit_in_any_byte_is_detected():
    for index in range(len(DATA)):
        corrupt = DATA[:index] + bytes([DATA[index] ^ 4]) + DATA[index + 1 :]
        with pytest.raises(CorruptFileError):
            ArrayArchive.from_bytes(corrupt, "file")


def test_a_later_container_version_is_refused(monkeypatch):
    monkeypatch.setattr("core.utils.archive.CONTAINER_VERSION", 0)
    with pytest.raises(RunError, match="has format 1"):
        ArrayArchive.from_bytes(DATA, "file")
