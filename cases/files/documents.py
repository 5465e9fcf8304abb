"""Records from JSON, JSON Lines and YAML."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from cases.files.records import Record
from evalplatform import jsontext
from evalplatform.errors import Refused
lazy from cases.files.yamltext import load_documents

# One whole object on the first line, and more to come.
_JSON_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*[^\s,\]}]")
_WRAPPERS = ("cases", "data", "rows", "records", "tests", "examples", "conversations")
_HINTS = dict.fromkeys("/#", " JSON allows no comments.") | dict.fromkeys("]}", " Look for a stray comma before it.")


def json_records(data: bytes) -> Iterator[Record]:
    """JSON and JSON Lines are often saved under each other's extension, so the content decides."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refused(f"Line {line} is not UTF-8 text. Save the file as UTF-8.", "file") from None
    if _JSON_LINES.match(text):
        for number, line_text in enumerate(io.StringIO(text, newline=None), 1):
            if line_text.strip():
                yield Record(f"Line {number}", _parsed(line_text.rstrip("\n").lstrip("\ufeff"), number))
    elif text.strip():
        yield from _entries([_parsed(text, 1)])


def yaml_records(data: bytes) -> Iterator[Record]:
    return _entries(load_documents(data))


def _parsed(text: str, first_line: int) -> Any:
    try:
        return jsontext.loads(text)
    except json.JSONDecodeError as error:
        place = f"Line {first_line + error.lineno - 1}, column {error.colno}"
        hint = _HINTS.get(text[error.pos : error.pos + 1], "")
        raise Refused(f"{place} is not valid JSON: {error.msg.removesuffix(' at')}.{hint}", "file") from None
    except ValueError as error:
        raise Refused(f"Line {first_line}: {error}.", "file") from None


def _entries(documents: Iterable[Any]) -> Iterator[Record]:
    entries = (entry for document in documents if document is not None for entry in _listed(document))
    return (Record(f"Row {number}", entry) for number, entry in enumerate(entries, 1))


def _listed(document: Any) -> list[Any]:
    """A document is a list of records, an object that holds that list, or one record."""
    if isinstance(document, dict) and not {"task", "messages"} & document.keys():
        return next((document[key] for key in _WRAPPERS if isinstance(document.get(key), list)), [document])
    return document if isinstance(document, list) else [document]
