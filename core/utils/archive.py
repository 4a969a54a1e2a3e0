"""The file format of caches, checkpoints and models: safetensors with JSON and a CRC-32."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy

from core.utils.arrays import Array
from core.utils.errors import CorruptFileError, check_format_version

CONTAINER_VERSION = 1


@dataclass
class ArrayArchive:
    arrays: dict[str, Array] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)

    def set_section(self, name: str, section: "ArrayArchive") -> None:
        self.arrays |= {f"{name}/{key}": array for key, array in section.arrays.items()}
        self.metadata[name] = section.metadata

    def get_section(self, name: str) -> "ArrayArchive":
        prefix = f"{name}/"
        arrays = {
            key.removeprefix(prefix): array
            for key, array in self.arrays.items()
            if key.startswith(prefix)
        }
        return ArrayArchive(arrays, self.metadata[name])

    def to_bytes(self) -> bytes:
        arrays = {key: np.asarray(array, order="C") for key, array in self.arrays.items()}
        header = json.dumps({"format": CONTAINER_VERSION, "meta": self.metadata}, allow_nan=False)
        arrays["_json"] = np.frombuffer(header.encode(), np.uint8)
        return safetensors.numpy.save(arrays | {"_crc32": np.array([_compute_checksum(arrays)])})

    @staticmethod
    def from_bytes(data: bytes, source: object) -> "ArrayArchive":
        """`source` names the file in error messages."""
        try:
            arrays = safetensors.numpy.load(data)
            is_intact = arrays.pop("_crc32").tolist() == [_compute_checksum(arrays)]
        except (safetensors.SafetensorError, KeyError):
            is_intact = False
        if not is_intact:
            raise CorruptFileError(f"{source} is damaged: its checksum does not match.")
        header = json.loads(arrays.pop("_json").tobytes())
        check_format_version(header["format"], CONTAINER_VERSION, source)
        return ArrayArchive(arrays, header["meta"])


def _compute_checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for key, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{key}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
