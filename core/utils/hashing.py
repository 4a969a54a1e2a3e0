"""Content hashes that are the same in every process and release."""

import hashlib
import json
from pathlib import Path

_ENCODER = json.JSONEncoder(sort_keys=True)


def hash_values(*values: object) -> str:
    """Return 16 hexadecimal digits. The values must be JSON-serialisable."""
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
