"""From a file's bytes to plain records, by its extension."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO

from cases.files import documents, sheets
from cases.files.records import Record
from evalplatform import limits
from evalplatform.errors import Refused, TooLarge

_DOCUMENTS = {
    ".json": documents.json_records,
    ".jsonl": documents.json_records,
    ".ndjson": documents.json_records,
    ".yaml": documents.yaml_records,
    ".yml": documents.yaml_records,
}
_TABLES = {
    ".csv": sheets.delimited_records,
    ".tsv": sheets.delimited_records,
    ".txt": sheets.delimited_records,
    ".xlsx": sheets.workbook_records,
}
EXTENSIONS = [*_TABLES, *_DOCUMENTS]

# Cases copied from a chat come inside a Markdown code block.
_OPENING_FENCE = re.compile(rb"(?:\xef\xbb\xbf)?```\w*(?=\r?\n)")


def check_file(name: str, size: int) -> str:
    """Refuse what can be refused unread. Returns the extension."""
    if size > limits.UPLOAD_BYTES:
        raise TooLarge(f"A file may be at most {limits.UPLOAD_BYTES // limits.MEBIBYTE} MB.", "file")
    if (extension := PurePath(name).suffix.lower()) not in EXTENSIONS:
        raise Refused(f"The name “{name}” must end in one of {', '.join(EXTENSIONS)}.", "file")
    return extension


def read_records(file: IO[bytes], name: str, header: sheets.Header = sheets.ANY_HEADER) -> Iterator[Record]:
    """Each record's data is a dict. Raises Refused, also part way through."""
    data = file.read(limits.UPLOAD_BYTES + 1)
    extension = check_file(name, len(data))
    if (fence := _OPENING_FENCE.match(data)) and data.rstrip().endswith(b"\n```"):
        data = data.rstrip()[fence.end() : -3]
    if not data.strip():
        raise Refused("The file is empty.", "file")
    for record in _TABLES[extension](data, header) if extension in _TABLES else _DOCUMENTS[extension](data):
        if not isinstance(record.data, dict):
            raise Refused(f"{record.label} must be an object with named fields.", "file")
        yield record
