"""What the columns of a spreadsheet of cases mean."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from cases.files.sheets import Header
from cases.tagging import split_names
from evalplatform import jsontext
from evalplatform.errors import Refused
from evalplatform.values import JsonObject

TASK_COLUMNS = ("task", "input", "prompt", "question")

# Starts a cell that holds its text as a JSON string, because spaces at its ends or control characters would be lost.
EXACT_TEXT = 'json:"'

_FIELDS = {
    "messages": "messages",
    "criteria": "scoringItems",
    "scoringitems": "scoringItems",
    "tags": "tags",
    "tag": "tags",
    "persona": "persona",
    "sharedpersona": "sharedPersona.displayName",
    "sharedpersonadescription": "sharedPersona.description",
    "metadata": "metadata",
    "tools": "tools",
}
_ITEM_COLUMN = re.compile(r"(item|scoringitem|criterion|criteria|weight|veto|check)(\d{1,4})")
_BULLET = re.compile(r"^(?:[-*•]|\d{1,3}[.)])\s+")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"([1-9]\d{0,2})(?:,(\d{3})|\.(\d\d0))")
_GROUP_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}\b)")
_YES = {"yes", "y", "true", "t", "1", "x", "✓", "✔", "veto"}
_NO = {"no", "n", "false", "f", "0", "-"}


@lru_cache(maxsize=1024)
def simplified(name: str) -> str:
    """ "Item_1" and "item 1" name the same column."""
    return re.sub(r"[\W_]+", "", name).casefold()


def has_meaning(name: str) -> bool:
    """Whether a column of this name would be read as anything but metadata."""
    key = simplified(name)
    return key in (*TASK_COLUMNS, *_FIELDS, "item", "weight", "veto") or bool(_ITEM_COLUMN.fullmatch(key))


HEADER = Header(
    lambda cells: any(simplified(cell) in (*TASK_COLUMNS, "messages") for cell in cells),
    "No task column was found. The first row must name one “task”, “input”, “prompt” or “question”.",
)


class Layout(NamedTuple):
    fields: dict[str, str]  # the column of each field of a case
    items: list[dict[str, str]]  # for each item, the columns of its fields
    metadata: list[str]

    def case(self, cells: dict[str, str]) -> JsonObject:
        """One row in the API's shape. A refusal's field is the column's name."""
        case = _read(self.fields, cells)
        if numbered := [_item(columns, cells) for columns in self._items_in(cells)]:
            case["scoringItems"] = numbered + case.get("scoringItems", [])
        if "persona" in self.fields:
            case.setdefault("persona", "")
        if shared := {key.partition(".")[2]: case.pop(key) for key in list(case) if "." in key}:
            case["sharedPersona"] = shared
        own = {name: _read_cell(_text, name, cells) for name in self.metadata if cells[name]}
        case["metadata"] = case.get("metadata", {}) | own
        return case

    def column_of(self, field: str, cells: dict[str, str]) -> str:
        """The column behind a field as the API spells it, or nothing for the row as a whole."""
        top, position, part, *_ = [*field.split("."), "", ""]
        items = self._items_in(cells)
        if top == "scoringItems" and position.isdecimal() and int(position) < len(items):
            columns = items[int(position)]
            return columns.get(part) or next(iter(columns.values()))
        return self.fields.get(top) or self.fields.get(field, "")

    def _items_in(self, cells: dict[str, str]) -> list[dict[str, str]]:
        return [columns for columns in self.items if any(cells[name] for name in columns.values())]


@lru_cache(maxsize=16)
def layout_of(names: tuple[str, ...]) -> Layout:
    keys = {simplified(name) for name in names}
    tasks = [key for key in TASK_COLUMNS if key in keys]
    if len(tasks) > 1 and "task" not in tasks:
        raise Refused(f"Both “{tasks[0]}” and “{tasks[1]}” could be the task. Rename the right one “task”.", "file")
    fields = _FIELDS | dict.fromkeys(tasks[:1], "task")
    # A lone item needs no number, and a lone criteria column may have a weight and a veto beside it.
    unnumbered = {"item": "item0"} if keys & {"weight", "veto"} or "item1" not in keys else {}
    if "item" in keys:
        unnumbered |= {"weight": "weight0", "veto": "veto0"}
    elif "criteria" in keys and keys & {"weight", "veto"}:
        unnumbered = {"criteria": "item0", "weight": "weight0", "veto": "veto0"}
    layout = Layout({}, [], [])
    items: dict[int, dict[str, str]] = defaultdict(dict)
    for name in names:
        key = unnumbered.get(simplified(name), simplified(name))
        if match := _ITEM_COLUMN.fullmatch(key):
            _claim(items[int(match[2])], match[1] if match[1] in ("weight", "veto", "check") else "text", name)
        elif key in fields:
            _claim(layout.fields, fields[key], name)
        else:
            layout.metadata.append(name)
    layout.items.extend(items[number] for number in sorted(items))
    return layout


def _claim(columns: dict[str, str], field: str, name: str) -> None:
    if columns.setdefault(field, name) != name:
        raise Refused(f"The columns “{columns[field]}” and “{name}” mean the same. Rename one.", "file")


def criteria(text: str) -> list[Any]:
    """One item a line."""
    return [{"text": _BULLET.sub("", line.strip())} for line in text.splitlines() if line.strip()]


def _item(columns: dict[str, str], cells: dict[str, str]) -> JsonObject:
    item = _read(columns, cells)
    if not item.keys() & {"text", "check"}:
        raise Refused("This belongs to an item that is empty.", columns[next(iter(item))])
    return item


def _read(columns: dict[str, str], cells: dict[str, str]) -> JsonObject:
    return {
        field: _read_cell(_READERS.get(field, _text), name, cells) for field, name in columns.items() if cells[name]
    }


def _read_cell(read: Callable[[str], Any], name: str, cells: dict[str, str]) -> Any:
    try:
        return read(cells[name])
    except ValueError as error:
        raise Refused(str(error), name) from None


def _text(cell: str) -> str:
    if cell.startswith(EXACT_TEXT):
        return _json(cell.removeprefix("json:"))
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def _json(cell: str) -> Any:
    try:
        return jsontext.loads(cell)
    except ValueError as error:
        raise ValueError(f"Not valid JSON: {error}") from None


def _metadata(cell: str) -> JsonObject:
    return _json(cell) if cell.startswith("{") else {"metadata": _text(cell)}


def _list_or(read: Callable[[str], list[Any]]) -> Callable[[str], list[Any]]:
    return lambda cell: _json(cell) if re.match(r'\[\s*["{\]]', cell) else read(_text(cell))


def _weight(cell: str) -> float:
    if match := _MAYBE_THOUSANDS.fullmatch(cell):
        whole, rest = match[1], match[2] or match[3]
        raise ValueError(f"“{cell}” can be read two ways. Write {whole}{rest} or {float(f'{whole}.{rest}'):g}.")
    cell = _GROUP_SPACE.sub("", unicodedata.normalize("NFKC", cell))
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"“{cell[:40]}” is not a number.")
    return float(cell.replace(",", "."))


def _veto(cell: str) -> bool:
    if cell.casefold() not in _YES | _NO:
        raise ValueError(f"Write yes or no instead of “{cell[:40]}”.")
    return cell.casefold() in _YES


_READERS: dict[str, Callable[[str], Any]] = {
    "messages": _json,
    "tools": _json,
    "check": _json,
    "metadata": _metadata,
    "scoringItems": _list_or(criteria),
    "tags": _list_or(split_names),
    "weight": _weight,
    "veto": _veto,
}
