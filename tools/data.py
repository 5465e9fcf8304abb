"""JSON values as tools take and return them."""

from typing import Any

from evalplatform import jsontext, limits

REPLY_LIMIT = f"a tool's reply may be at most {limits.TOOL_REPLY_BYTES // limits.MEBIBYTE} MiB"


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
