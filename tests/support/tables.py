"""Helpers for the tests of table readers."""

import csv
import io

from hypothesis import strategies as st

FRAGMENTS = [*',;\t"\n\r {}[]:_\0\\-', "a", "A", "1", "İ", "\u0301", "\ufeff", '"text"', "null"]
FUZZED_TEXT = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2)).map("".join)


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def write_table(directory, content):
    path = directory / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
