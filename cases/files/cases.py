"""From a file's records to cases."""

import difflib
from functools import lru_cache
from itertools import islice
from typing import IO

from cases.files import columns
from cases.files.formats import read_records
from cases.files.records import Record
from cases.library import TOO_MANY_CASES
from cases.rows import CaseRow
from cases.tagging import split_names
from evalplatform import limits
from evalplatform.bulk import collector_paused
from evalplatform.errors import Problem, Refused
from evalplatform.values import JsonObject

_PROBLEMS_SHOWN = 20
_API_FIELDS = ("task", "messages", "scoringItems", "tags", "persona", "personaId", "sharedPersona", "metadata", "tools")
_FIELDS = {field.lower(): field for field in _API_FIELDS} | {"criteria": "scoringItems"}


@collector_paused()
def read_cases(file: IO[bytes], name: str) -> list[CaseRow]:
    """Every case in the file, or a refusal that names the first wrong rows."""
    records = list(islice(read_records(file, name, columns.HEADER), limits.CASES_PER_DATASET + 1))
    if len(records) > limits.CASES_PER_DATASET:
        raise Refused(TOO_MANY_CASES, "file")
    if not records:
        raise Refused("The file holds no cases.", "file")
    rows: list[CaseRow] = []
    problems: list[str] = []
    for record in records:
        layout = columns.layout_of(tuple(record.data)) if record.from_table else None
        try:
            rows.append(_from_cells(layout, record.data) if layout else CaseRow.parse(_in_api_shape(record.data)))
        except Refused as refusal:
            problems += [_located(record, problem) for problem in refusal.problems]
            if len(problems) >= _PROBLEMS_SHOWN:
                break
    if problems:
        raise Refused("\n".join(problems), problems=[Problem("file", problem) for problem in problems])
    return rows


def _located(record: Record, problem: Problem) -> str:
    place = f", {'column' if record.from_table else 'field'} “{problem.field}”" if problem.field else ""
    return f"{record.label}{place}: {problem.message}"


def _from_cells(layout: columns.Layout, cells: dict[str, str]) -> CaseRow:
    case = layout.case(cells)
    if not case.keys() & {"task", "messages"}:
        raise Refused("The task is empty.", layout.fields.get("task") or layout.fields["messages"])
    try:
        return CaseRow.parse(case)
    except Refused as refusal:
        problems = [Problem(layout.column_of(field, cells), message) for field, message in refusal.problems]
        raise Refused(str(refusal), problems=problems) from None


def _in_api_shape(data: JsonObject) -> JsonObject:
    """Files are looser than the API: the task has other names, an item may be bare text, and the rest is metadata."""
    fields = _fields_of(tuple(data))
    case = {field: data[key] for key, field in fields.items() if data[key] is not None}
    if isinstance(case.get("task"), list) and "messages" not in case:
        case["messages"] = case.pop("task")
    if isinstance(tags := case.get("tags"), str):
        case["tags"] = split_names(tags)
    if isinstance(items := case.get("scoringItems"), str):
        case["scoringItems"] = columns.criteria(items)
    elif isinstance(items, list):
        case["scoringItems"] = [{"text": item} if isinstance(item, str) else item for item in items]
    if len(fields) < len(data) and isinstance(metadata := case.get("metadata", {}), dict):
        others = {key: value for key, value in data.items() if key not in fields}
        if twice := [key for key in others if metadata.get(key, others[key]) != others[key]]:
            raise Refused("This is in the metadata too, with another value.", twice[0])
        case["metadata"] = metadata | others
    return case


@lru_cache(maxsize=256)
def _fields_of(keys: tuple[str, ...]) -> dict[str, str]:
    """The case's field for each key that names one."""
    simple = {key: columns.simplified(key) for key in keys}
    known = _FIELDS
    if not {"task", "messages"} & set(simple.values()):
        known = _FIELDS | dict.fromkeys(columns.TASK_COLUMNS, "task")
    fields: dict[str, str] = {}
    for key, name in simple.items():
        if name in known:
            if known[name] in fields.values():
                raise Refused(f"Another field already gives the {known[name]}. Rename one.", key)
            fields[key] = known[name]
        # As metadata, a misspelt field would leave the case without its items and nobody would be told.
        elif close := difflib.get_close_matches(name, _FIELDS, n=1, cutoff=0.85):
            raise Refused(f"Unknown field. Write “{_FIELDS[close[0]]}”, or move it into “metadata”.", key)
    return fields
