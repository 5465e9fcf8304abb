"""A script: an XLSX file on standard input, its sheets as JSON on standard output.

A few kilobytes of workbook can ask for all the memory there is (a zip bomb, one cell in the far corner, one long text
used a million times), and the library then aborts. So it reads in a process of its own, with a cap.
"""

import datetime
import io
import json
import re
import resource
import sys
import zipfile
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

# The library reads both of these as empty cells.
_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"')
_NOT_CALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]* t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def read(data: bytes, limit: int) -> dict[str, Any]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        # Markup takes a few times the room of the text in it.
        if sum(part.file_size for part in parts) > 4 * limit:
            raise MemoryError
        for part in parts:
            if "worksheets/" in part.filename and (cell := _cell_without_value(archive.read(part))):
                return {"problem": f"Cell {cell} holds a formula with an error or no saved result. Type its value."}
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {
        sheet.name: _rows(workbook.get_sheet_by_name(sheet.name))
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }
    if sum(sum(map(len, row)) + len(row) for rows in sheets.values() for row in rows) > limit:
        raise MemoryError
    return {"sheets": sheets}


def _cell_without_value(xml: bytes) -> str:
    match = (b't="e"' in xml and _ERROR.search(xml)) or (b"<f" in xml and _NOT_CALCULATED.search(xml))
    return match[1].decode() if match else ""


def _rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged downwards shows its value beside each of those rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(row):
                row[column] = rows[top][column]
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)


if __name__ == "__main__":
    limit = int(sys.argv[1])
    with suppress(ValueError):  # macOS has no such cap
        resource.setrlimit(resource.RLIMIT_AS, (12 * limit, 12 * limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        reply = read(sys.stdin.buffer.read(), limit)
    except (zipfile.BadZipFile, CalamineError) as error:
        if "limit exceeded" in str(error):
            raise MemoryError from error
        reply = {"problem": "This is not an XLSX workbook, or it is damaged or has a password."}
    sys.stdout.write(json.dumps(reply))
