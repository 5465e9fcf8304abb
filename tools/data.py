"""JSON values as tools take and return them."""

from typing import Any

from pydantic import model_validator

from evalplatform import jsontext, limits
from evalplatform.values import Value

REPLY_LIMIT = f"a tool's reply may be at most {limits.TOOL_REPLY_BYTES // limits.MEBIBYTE} MiB"


class Body(Value):
    """Generated clients send null for the optional fields that they leave unset, so null means the default."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        optional = {field.alias for field in cls.model_fields.values() if not field.is_required()}
        return {name: value for name, value in data.items() if value is not None or name not in optional}


def json_or_text(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError:
        return text


def as_text(output: Any, indent: int | None = None) -> str:
    """What the model reads: a string goes unquoted."""
    return output if isinstance(output, str) else jsontext.readable(output, indent)


def too_large(output: Any) -> bool:
    return len(as_text(output).encode()) > limits.TOOL_REPLY_BYTES
