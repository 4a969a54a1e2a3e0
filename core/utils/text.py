"""Reading and normalising users' text files."""

import re
import unicodedata
from pathlib import Path

from core.utils.errors import InputError

MAX_DATA_BYTES = 1 << 30
ASCII_PUNCTUATION = str.maketrans("‘’“”–—\u00a0\u202f", "''\"\"--  ")
"""Maps typographic quotes, dashes and spaces to ASCII. It preserves character offsets."""
INVISIBLE_CHARACTERS = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]+")


def to_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def normalize_sentence(text: str) -> str:
    """Return a key that ignores letter case, spacing, tokenisation and typographic punctuation."""
    if text.isascii():  # The same result, several times faster.
        return "".join(text.lower().replace("``", '"').replace("''", '"').split())
    folded = unicodedata.normalize("NFKC", text).translate(ASCII_PUNCTUATION).casefold()
    return INVISIBLE_CHARACTERS.sub("", folded.replace("``", '"').replace("''", '"'))


def check_file(path: Path, max_bytes: int = MAX_DATA_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes.")


def decode_utf8(data: bytes, source: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line_number}: not UTF-8. Save the file as UTF-8."
        ) from None


def read_text(path: Path, max_bytes: int = MAX_DATA_BYTES) -> str:
    check_file(path, max_bytes)
    return decode_utf8(path.read_bytes(), path)
