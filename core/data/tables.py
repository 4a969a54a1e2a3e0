"""Users' tables: CSV, TSV and JSON Lines, as people save them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from core.utils.errors import InputError
from core.utils.text import check_file, decode_utf8

SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
MAX_LINE_CHARACTERS = 100_000
FENCE = re.compile(r"(```+|~~~+)\s*\w*")
HEADER_RULE = re.compile(r"\s*+(:?-+:?\s*)?")
"""Markdown has these around a table, and in each cell under its header."""

RawRows = Iterator[tuple[int, list[tuple[str, object]]]]
"""Each row's line number and its (column, value) pairs."""


@dataclass(frozen=True)
class Row:
    location: str
    """For error messages: the file and the line."""
    cells: dict[str, str]
    """Always text, because a sense may be called 007 or NA."""

    def get_cell(self, column: str) -> str:
        return self.cells.get(column, "").strip()

    def require_cell(self, column: str) -> str:
        if value := self.get_cell(column):
            return value
        state = "empty" if column in self.cells else "missing"
        raise InputError(f"{self.location}: `{column}` is {state}.")


def read_table(
    path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> Iterator[Row]:
    """Stream the rows. Only empty rows, repeated headers and Markdown's syntax are skipped."""
    check_file(path)
    first_line = next((line for line in _read_lines(path) if not _is_empty(line)), "")
    if not first_line:
        raise InputError(f"{path}: the file is empty.")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or first_line.startswith("{")
    for line_number, pairs in _read_json_rows(path) if is_json else _read_csv_rows(path, required):
        yield build_row(f"{path}, line {line_number}", pairs, required + optional)


def build_row(location: str, pairs: Iterable[tuple[str, object]], columns: tuple[str, ...]) -> Row:
    """Keep the (column, value) pairs that are in `columns`, whatever their letter case."""
    cells: dict[str, str] = {}
    for name, value in pairs:
        if (column := _normalize_column(name)) not in columns:
            continue
        if column in cells:
            raise InputError(f"{location}: there are two columns called `{column}`.")
        if not isinstance(value, str | None):
            raise InputError(f"{location}: `{column}` must be text or a number.")
        cells[column] = value or ""
    return Row(location, cells)


def _read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield line
    except UnicodeDecodeError:
        decode_utf8(path.read_bytes(), path)  # Raises InputError with the line number.


def _is_empty(line: str) -> bool:
    return not line.strip() or bool(FENCE.fullmatch(line.strip()))


def _normalize_column(name: str) -> str:
    return name.strip().casefold()


def _read_json_rows(path: Path) -> RawRows:
    for number, line in enumerate(_read_lines(path), 1):
        if _is_empty(line):
            continue
        try:
            pairs = json.loads(line, parse_int=str, parse_float=str, object_pairs_hook=tuple)
            json.dumps(pairs, ensure_ascii=False).encode()  # Rejects a lone surrogate.
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "it is nested too deeply or is not Unicode")
            raise InputError(f"{path}, line {number}: not one JSON object ({reason}).") from None
        if not isinstance(pairs, tuple):
            raise InputError(f"{path}, line {number}: each line must be one JSON object.")
        yield number, list(pairs)


def _find_header(path: Path, required: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """Return the header's line number, its separator and its columns."""
    best_line_number, best_matches = 0, list[str]()
    for number, line in enumerate(islice(_read_lines(path), MAX_LINES_ABOVE_HEADER + 1), 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [_normalize_column(cell) for cell in cells]
            matches = [column for column in required if column in header]
            if len(matches) == len(required):
                return number, separator, header
            if len(matches) > len(best_matches):
                best_line_number, best_matches = number, matches
    missing = ", ".join(column for column in required if column not in best_matches)
    if best_matches:
        raise InputError(f"{path}, line {best_line_number}: the header lacks {missing}.")
    raise InputError(f"{path}, line 1: there is no header with the columns {missing}.")


def _read_csv_rows(path: Path, required: tuple[str, ...]) -> RawRows:
    header_line_number, separator, header = _find_header(path, required)
    lines = islice(_read_lines(path), header_line_number, None)
    records: Iterator[tuple[int, list[str]]]
    if separator == "\t":
        records = ((1, _split_tsv_line(line.rstrip("\n"))) for line in lines)
    else:
        records = _parse_quoted_records(lines, separator)
    line_number = header_line_number + 1
    lines_above = islice(_read_lines(path), header_line_number)
    is_fenced, is_after_fence = any(FENCE.fullmatch(line.strip()) for line in lines_above), False
    try:
        for line_count, cells in records:
            if FENCE.fullmatch("".join(cells[:1]).strip()) and not any(map(str.strip, cells[1:])):
                cells, is_after_fence = [], is_fenced and not is_after_fence
            elif separator == "|" and all(map(HEADER_RULE.fullmatch, cells)):
                cells = []
            if is_after_fence and any(map(str.strip, cells)):
                raise InputError(
                    f"{path}, line {line_number}: text follows the table's closing fence. "
                    "Remove the text, or the fence."
                )
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line_number}: {len(cells)} cells under a header of "
                    f"{len(header)}. Put quotes around text that contains {separator!r}."
                )
            if any(map(str.strip, cells)) and list(map(_normalize_column, cells)) != header:
                yield line_number, list(zip(header, cells, strict=False))
            line_number += line_count
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line_number}: {error}. "
            "Quote a whole cell, and double any quotes inside it."
        ) from None


def _parse_quoted_records(lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's number of lines and its cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    previous_line_number = 0
    for cells in reader:
        yield reader.line_num - previous_line_number, cells
        previous_line_number = reader.line_num


def _split_tsv_line(line: str) -> list[str]:
    """Spreadsheets quote tab-separated cells and people do not, so a quote may be literal."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True), [])
    except csv.Error:
        return line.split("\t")
