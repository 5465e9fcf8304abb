"""Downloads that take flat memory, with users' text kept as text."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any, Literal

from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
lazy import xlsxwriter

from evalplatform import jsontext
from evalplatform.fields import storable

ExportFormat = Literal["jsonl", "csv", "xlsx"]
Cell = str | int | float | bool | None

XLSX_CELL_LENGTH = 32_767

# A spreadsheet would run these as formulas. Counting leading apostrophes in lets a reader undo the guard exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_CUT = "… [cut: too long for a cell]"
_CHUNK = 64 * 1024


def jsonl_response(name: str, rows: Iterable[Any]) -> StreamingHttpResponse:
    """`name` has no extension."""
    lines = (storable(jsontext.readable(row)) + "\n" for row in rows)
    return _download(name, "jsonl", "application/x-ndjson", lines)


def table_response(
    name: str, format: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> StreamingHttpResponse:
    """`format` is "csv" or "xlsx"."""
    if format == "csv":
        return _download(name, format, "text/csv; charset=utf-8", _csv_lines(chain([header], rows)))
    content_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    file = _workbook(header, rows)
    return FileResponse(file, as_attachment=True, filename=_file_name(name, format), content_type=content_type)


def unguarded(cell: str) -> str:
    """A CSV cell without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _file_name(name: str, format: str) -> str:
    return f"{slugify(name, allow_unicode=True)[:80] or 'export'}.{format}"


def _download(name: str, format: str, content_type: str, lines: Iterable[str]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, _file_name(name, format))}
    return StreamingHttpResponse(_chunks(lines), content_type=content_type, headers=headers)


def _chunks(lines: Iterable[str]) -> Iterator[str]:
    buffer = io.StringIO()
    for line in lines:
        buffer.write(line)
        if buffer.tell() >= _CHUNK:
            yield buffer.getvalue()
            buffer = io.StringIO()
    yield buffer.getvalue()


class _Echo:
    def write(self, line: str) -> str:
        return line


def _csv_lines(rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
    # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons too.
    writer = csv.writer(_Echo(), quoting=csv.QUOTE_NONNUMERIC)
    yield "\ufeff"  # without it Excel does not read UTF-8
    for row in rows:
        cells = ["'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        yield storable(writer.writerow(cells))


def _workbook(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, workbook.add_format({"bold": True}))
        for column, title in enumerate(header):
            sheet.set_column(column, column, 50 if title in ("task", "response") else 22)
        for number, row in enumerate(chain([header], rows)):
            for column, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write(number, column, cell)
                elif cell:
                    _write_text(sheet, number, column, storable(cell))
    file.seek(0)
    return file


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    # Excel counts UTF-16 units.
    if len(text) > XLSX_CELL_LENGTH // 2 and len(units := text.encode("utf-16-le")) > 2 * XLSX_CELL_LENGTH:
        text = units[: 2 * (XLSX_CELL_LENGTH - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this text for its own markup and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
