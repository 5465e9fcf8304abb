"""What the columns of a spreadsheet of cases mean."""

import difflib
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
_PART_AFTER_NUMBER = re.compile(r"(?:item|scoringitem|criterion|criteria)(\d{1,4})(text|weight|veto|check)")
_LONE_ITEMS = ("item", "scoringitem", "criterion")
_PARTS = ("weight", "veto", "check")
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
    key = _key_of(name)
    return key in (*TASK_COLUMNS, *_FIELDS, *_LONE_ITEMS, *_PARTS) or bool(_ITEM_COLUMN.fullmatch(key) or _meant(key))


def _key_of(name: str) -> str:
    """ "Item 1 weight" is "weight 1"."""
    match = _PART_AFTER_NUMBER.fullmatch(simplified(name))
    return match[2].replace("text", "item") + match[1] if match else simplified(name)


def _meant(key: str) -> str:
    """The numbered column that this one seems to misspell."""
    if not (match := re.fullmatch(r"([a-z]{3,12})(\d{1,4})", key)):
        return ""
    alike = [word for word in ("item", "criterion", *_PARTS) if word[0] == key[0]]
    return next((f"{word} {match[2]}" for word in difflib.get_close_matches(match[1], alike, cutoff=0.75)), "")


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
    keys = set(map(_key_of, names))
    tasks = [key for key in TASK_COLUMNS if key in keys]
    if len(tasks) > 1 and "task" not in tasks:
        raise Refused(f"Both “{tasks[0]}” and “{tasks[1]}” could be the task. Rename the right one “task”.", "file")
    fields = _FIELDS | dict.fromkeys(tasks[:1], "task")
    unnumbered = _numbers_for(keys)
    layout = Layout({}, [], [])
    items: dict[int, dict[str, str]] = defaultdict(dict)
    for name in names:
        key = unnumbered.get(_key_of(name), _key_of(name))
        if match := _ITEM_COLUMN.fullmatch(key):
            _claim(items[int(match[2])], match[1] if match[1] in _PARTS else "text", name)
        elif key in fields:
            _claim(layout.fields, fields[key], name)
        # As metadata, a misspelt column would change the score and nobody would be told.
        elif meant := _meant(key):
            raise Refused(f"Is the column “{name}” meant to be “{meant}”? Rename it either way.", "file")
        else:
            layout.metadata.append(name)
    layout.items.extend(items[number] for number in sorted(items))
    return layout


def _numbers_for(keys: set[str]) -> dict[str, str]:
    """A lone item needs no number, and neither do the weight, veto and check beside it."""
    parts = [part for part in _PARTS if part in keys]
    weighed = bool(keys & {"weight", "veto"})
    numbers = {match[2] for key in keys if (match := _ITEM_COLUMN.fullmatch(key))}
    lone = [key for key in _LONE_ITEMS if key in keys and (weighed or "item1" not in keys)]
    lone += [key for key in ("criteria", "scoringitems") if key in keys and weighed]
    if lone or ("check" in keys and not numbers):
        return dict.fromkeys(lone[:1], "item0") | {part: f"{part}0" for part in parts}
    if parts and len(numbers) > 1:
        message = f"Say which item the column “{parts[0]}” belongs to, as in “{parts[0]} 1”, or give it another name."
        raise Refused(message, "file")
    return {part: part + number for part in parts for number in numbers}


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
