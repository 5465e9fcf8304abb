"""A workflow's input schema as rows that a curator can edit, where it is simple enough for that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from evalplatform.values import JsonObject

INPUT_TYPES = {"string": "Text", "number": "Number", "integer": "Whole number", "boolean": "Yes or no"}


class InputRow(NamedTuple):
    name: str
    type: str
    required: bool
    description: str

    @property
    def type_label(self) -> str:
        return INPUT_TYPES[self.type]


def rows_of(schema: JsonObject | None) -> list[InputRow] | None:
    """None when rows could not say all that the schema says."""
    schema = schema or {}
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if schema.keys() - {"type", "properties", "required", "additionalProperties"} or set(required) - set(properties):
        return None
    if not all(name and name == name.strip() and _is_plain(part) for name, part in properties.items()):
        return None
    return [
        InputRow(name, part["type"], name in required, part.get("description", "")) for name, part in properties.items()
    ]


def schema_of(rows: Sequence[InputRow], previous: JsonObject | None = None) -> JsonObject | None:
    if list(rows) == rows_of(previous):
        return previous
    if not rows:
        return None
    properties = {
        row.name: {"type": row.type} | ({"description": row.description} if row.description else {}) for row in rows
    }
    return {
        "type": "object",
        "properties": properties,
        "required": [row.name for row in rows if row.required],
        "additionalProperties": (previous or {}).get("additionalProperties", False),
    }


def _is_plain(part: Any) -> bool:
    return (
        isinstance(part, dict)
        and part.keys() <= {"type", "description"}
        and str(part.get("type")) in INPUT_TYPES
        and "\n" not in part.get("description", "")
    )
