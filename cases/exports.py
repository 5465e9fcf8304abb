"""Cases as files that import back identical."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from cases import tables, tagging
from cases.files.columns import EXACT_TEXT, has_meaning
from cases.files.sheets import continued
from cases.models import Case
from cases.rows import PERSONA_KEY
from evalplatform import jsontext
from evalplatform.llm.transcripts import write_messages
from evalplatform.values import JsonObject

_BATCH = 500
_METADATA_COLUMNS = 50
_PART_LENGTH = tables.XLSX_CELL_LENGTH // 2  # a character may count twice
_ITEM_COLUMNS = ("item", "weight", "veto", "check")
_LATER_COLUMNS = ("tags", "persona", "shared persona", "shared persona description", "tools", "metadata")
_PLAIN_KEY = re.compile(r"\w([\w .-]{0,80}\w)?")
# What a cell may lose: control characters, and text that XLSX takes for an escaped one.
_FRAGILE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

_EXAMPLES: list[JsonObject] = [
    {
        "task": "My kettle arrived broken. Can I have a refund?",
        "scoringItems": [
            {"text": "Asks for the order number", "weight": 2},
            {"text": "Promises no refund before finding the order", "veto": True},
        ],
        "tags": ["refunds", "damaged"],
        "persona": "Your order number is 1042. Give it only when asked.",
        "metadata": {"owner": "support"},
    },
    {"task": "When are you open?", "scoringItems": [{"text": "Gives the opening hours"}], "tags": ["general"]},
]


def export_cases(name: str, format: str, cases: QuerySet[Case]) -> StreamingHttpResponse:
    if format == "jsonl":
        return tables.jsonl_response(name, _rows(cases))
    # The columns must be known before the first row, so the cases are read twice.
    return _Sheet(_rows(cases), format).response(name, _rows(cases))


def template(format: str) -> StreamingHttpResponse:
    if format == "jsonl":
        return tables.jsonl_response("cases-template", _EXAMPLES)
    return _Sheet(_EXAMPLES, format).response("cases-template", _EXAMPLES)


def _rows(cases: QuerySet[Case]) -> Iterator[JsonObject]:
    ids = iter(cases.order_by("pk").values_list("pk", flat=True))
    while batch := list(islice(ids, _BATCH)):
        tags = tagging.tags_by_case(batch)
        for case in Case.objects.filter(pk__in=batch).select_related("shared_persona").defer("task").order_by("pk"):
            yield _row(case, list(tags[case.pk]))


def _row(case: Case, tags: list[str]) -> JsonObject:
    stored, shared = case.stored_content, case.shared_persona
    metadata = stored.get("metadata", {})
    row = {"task": task} if (task := case.plain_task) else {"messages": write_messages(case.content.messages)}
    optional = {
        "scoringItems": stored.get("scoringItems"),
        "tags": tags or None,
        "persona": stored.get("persona", "" if PERSONA_KEY in metadata else None),
        "sharedPersona": shared and {"displayName": shared.display_name, "description": shared.description},
        "tools": case.exported_tools,
        "metadata": metadata or None,
    }
    return row | {field: value for field, value in optional.items() if value is not None}


class _Sheet:
    """The columns that some rows need."""

    def __init__(self, rows: Iterable[JsonObject], format: str) -> None:
        self.format = format
        self.metadata_columns: dict[str, int] = {}
        self.lengths = dict.fromkeys(["task", "item 1", "weight 1", "veto 1", "tags", "persona"], 0)
        for row in rows:
            for column, cell in self.cells(row).items():
                self.lengths[column] = max(self.lengths.get(column, 0), len(cell) if isinstance(cell, str) else 0)

    def response(self, name: str, rows: Iterable[JsonObject]) -> StreamingHttpResponse:
        items = [f"{column} {number}" for number in range(1, len(self.lengths)) for column in _ITEM_COLUMNS]
        columns = [
            c for c in ("task", "messages", *items, *_LATER_COLUMNS, *self.metadata_columns) if c in self.lengths
        ]
        parts = {column: self.parts(self.lengths[column]) for column in columns}
        header = [continued(c, part) if part else c for c, count in parts.items() for part in range(count)]
        return tables.table_response(name, self.format, header, (self.line(row, parts) for row in rows))

    def parts(self, length: int) -> int:
        return 1 if self.format == "csv" else length // _PART_LENGTH + 1

    def line(self, row: JsonObject, parts: dict[str, int]) -> list[tables.Cell]:
        cells = self.cells(row)
        if any(c not in parts or (isinstance(v, str) and self.parts(len(v)) > parts[c]) for c, v in cells.items()):
            raise RuntimeError("A case outgrew the columns while it was exported.")  # a broken download loses nothing
        line: list[tables.Cell] = []
        for column, count in parts.items():
            cell = cells.get(column, "")
            if count == 1:
                line.append(cell)
            else:
                line += [cell[part * _PART_LENGTH : (part + 1) * _PART_LENGTH] for part in range(count)]
        return line

    def cells(self, row: JsonObject) -> dict[str, Any]:
        cells: dict[str, Any] = {field: _text(row[field]) for field in ("task", "persona") if row.get(field)}
        cells |= {field: _json(row[field]) for field in ("messages", "tools") if field in row}
        for number, item in enumerate(row.get("scoringItems", []), 1):
            weight = item.get("weight", 1)
            cells[f"item {number}"] = _text(item["text"]) if item.get("text") else ""
            # A spreadsheet keeps 15 digits of a number.
            cells[f"weight {number}"] = weight if float(f"{weight:.15g}") == weight else repr(weight)
            cells[f"veto {number}"] = "yes" if item.get("veto") else "no"
            if "check" in item:
                cells[f"check {number}"] = _json(item["check"])
        if "tags" in row:
            cells["tags"] = _text(tagging.join_names(row["tags"]))
        if shared := row.get("sharedPersona"):
            cells["shared persona"] = _text(shared["displayName"])
            cells["shared persona description"] = _text(shared["description"])
        return cells | self.metadata_cells(row.get("metadata", {}))

    def metadata_cells(self, metadata: JsonObject) -> dict[str, str]:
        """Text gets a column a key. One JSON cell holds metadata whose types or order columns would lose."""
        if all(isinstance(value, str) and self.has_column(key) for key, value in metadata.items()):
            positions = [self.metadata_columns[key] for key in metadata]
            if positions == sorted(positions):
                return {key: _text(value) for key, value in metadata.items()}
        return {"metadata": _json(metadata)}

    def has_column(self, key: str) -> bool:
        columns = self.metadata_columns
        if key in columns:
            return True
        if len(columns) < _METADATA_COLUMNS and _PLAIN_KEY.fullmatch(key) and _text(key) == key:
            if not has_meaning(key):
                columns[key] = len(columns)
            return key in columns
        return False


def _text(text: str) -> str:
    if text and text == text.strip() and not text.startswith(EXACT_TEXT) and not _FRAGILE.search(text):
        return text
    return "json:" + _json(text)


def _json(value: Any) -> str:
    return _FRAGILE.sub(lambda match: f"\\u{ord(match[0]):04x}", jsontext.readable(value))
