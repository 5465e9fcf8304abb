"""Records from CSV, TSV and XLSX. Every cell is read as text, so all three give the same records."""

import csv
import io
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

lazy from charset_normalizer import from_bytes

from cases.files.records import Record
from cases.tables import unguarded
from evalplatform import limits
from evalplatform.errors import Refused, TooLarge

Rows = Iterator[tuple[int, list[str]]]

_TITLE_ROWS = 30
_WORKBOOK_SECONDS = 60
_CELLS_LEFT_OUT = 5_000_000  # short rows are filled up, so a small file with a very wide header could take all memory
_CONTINUED = re.compile(r"(.+) \(continued \d+\)")

csv.field_size_limit(limits.UPLOAD_BYTES)


class Header(NamedTuple):
    """How to tell the row of column names from any title above it."""

    fits: Callable[[list[str]], bool]
    missing: str


ANY_HEADER = Header(lambda cells: len(_filled(cells)) > 1, "No row names two or more columns.")


def continued(column: str, part: int) -> str:
    """The name of a column that takes over where a cell is full."""
    return f"{column} (continued {part})"


def delimited_records(data: bytes, header: Header) -> Iterator[Record]:
    text = _decoded(data)
    delimiter = max(",;\t|", key=lambda candidate: _header_width(text[:100_000], candidate, header))
    rows = _delimited_rows(text, delimiter)
    if not (names := _find_header(rows, header)):
        raise Refused(header.missing, "file")
    return _records(names, rows, "Row", unguarded)


def workbook_records(data: bytes, header: Header) -> Iterator[Record]:
    """From every visible sheet that has the header."""
    sheets = {name: enumerate(rows, 1) for name, rows in _sheets(data).items()}
    tables = {name: names for name, rows in sheets.items() if (names := _find_header(rows, header))}
    if not tables:
        raise Refused(header.missing, "file")
    for name, names in tables.items():
        yield from _records(names, sheets[name], f"Sheet “{name}”, row" if len(sheets) > 1 else "Row", str)


def _decoded(data: bytes) -> str:
    # Valid UTF-8 is never guessed at: the library takes some with rare characters for a Windows code page.
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    # What else spreadsheets save. Among all code pages, a short Western file is often taken for another.
    if (decoded := from_bytes(data, cp_isolation=["utf_16", "cp1252"]).best()) is None:
        raise Refused("The text of this file cannot be read. Save it as “CSV UTF-8”.", "file")
    return str(decoded)


def _sheets(data: bytes) -> dict[str, list[list[str]]]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook.py")), str(limits.UPLOAD_BYTES)]
    with suppress(subprocess.SubprocessError):
        reply = json.loads(
            subprocess.run(command, input=data, capture_output=True, timeout=_WORKBOOK_SECONDS, check=True).stdout
        )
        if "problem" in reply:
            raise Refused(reply["problem"], "file")
        return reply["sheets"]
    raise TooLarge(
        f"This workbook unpacks to too many cells or over {limits.UPLOAD_BYTES // limits.MEBIBYTE} MB of text. "
        "Split it, and delete any stray cells far outside the table.",
        "file",
    )


def _delimited_rows(text: str, delimiter: str) -> Rows:
    number = 0
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error:
        message = 'a cell that opens with a quote must close with one, and a quote inside it is written twice ("").'
        raise Refused(f"Row {number + 1}: {message}", "file") from None


def _header_width(text: str, delimiter: str, header: Header) -> int:
    with suppress(Refused):
        return len(_find_header(_delimited_rows(text, delimiter), header))
    return 0


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _find_header(rows: Rows, header: Header) -> list[str]:
    return next((cells for _, cells in islice(rows, _TITLE_ROWS) if header.fits(cells)), [])


def _records(header: list[str], rows: Rows, label: str, as_text: Callable[[str], str]) -> Iterator[Record]:
    names = [as_text(name.strip()) for name in header]
    if twice := [name for name, count in Counter(_filled(names)).items() if count > 1]:
        raise Refused(f"Two columns are named “{twice[0]}”. Rename one.", "file")
    # A first column without a name is a row counter, as data frames write it.
    unnamed = [position for position, name in enumerate(names) if position and not name]
    parts = [(name, match[1]) for name in names if (match := _CONTINUED.fullmatch(name)) and match[1] in names]
    left_out = 0
    for number, cells in rows:
        # Tables that were pasted together repeat the header.
        if not "".join(cells).strip() or cells == header:
            continue
        if (left_out := left_out + max(len(names) - len(cells), 0)) > _CELLS_LEFT_OUT:
            raise TooLarge(f"The rows are far shorter than the {len(names):,} columns. Delete unused columns.", "file")
        for position in (*unnamed, *range(len(names), len(cells))):
            if position < len(cells) and cells[position].strip():
                raise Refused(
                    f"{label} {number}, column {position + 1}: “{cells[position][:40]}” has no column name above it. "
                    "Name the column, or put text that holds the separator in quotes.",
                    "file",
                )
        data = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
        data.pop("", None)
        for part, whole in parts:
            data[whole] += data.pop(part)
        yield Record(f"{label} {number}", {name: as_text(cell.strip()) for name, cell in data.items()}, True)
