"""JSON values as tools compare and return them."""

from collections.abc import Hashable
from typing import Any

from evalplatform import jsontext, limits

REPLY_LIMIT = f"a tool's reply may be at most {limits.TOOL_REPLY_BYTES // limits.MEBIBYTE} MiB"


def canonical(value: Any) -> Hashable:
    """Equal exactly when two JSON values are: key order does not count, 1 is 1.0, and true is not 1."""
    if isinstance(value, dict):
        return frozenset((key, canonical(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(canonical, value))
    return (bool, value) if isinstance(value, bool) else value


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
