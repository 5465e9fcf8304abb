"""JSON as text. What `loads` returns can be stored in either database and shown on any page."""

import json
import math
import re
from collections.abc import Hashable
from typing import Any

from evalplatform import limits

# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_TOO_DEEP = f"JSON may nest at most {limits.JSON_DEPTH} levels deep"


def _finite(literal: str) -> float | None:
    number = float(literal)
    return number if math.isfinite(number) else None


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def loads(data: str | bytes) -> Any:
    """Read JSON from outside. NaN becomes null and a lone surrogate U+FFFD. Raises ValueError."""
    text = _without_lone_surrogates(data if isinstance(data, str) else data.decode("utf-8-sig"))
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("[") + text.count("{") > limits.JSON_DEPTH:
        check_depth(value)
    return value


def dumps(value: Any) -> str:
    """Compact ASCII JSON, which keeps NUL and key order in a text column."""
    return _without_lone_surrogates(_encoder.encode(value))


def readable(value: Any, indent: int | None = None) -> str:
    """JSON for a person or a model to read."""
    return json.dumps(value, ensure_ascii=False, indent=indent)


def canonical(value: Any) -> Hashable:
    """Equal exactly when two JSON values are: key order does not count, 1 is 1.0, and true is not 1."""
    if isinstance(value, dict):
        return frozenset((key, canonical(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(canonical, value))
    return (bool, value) if isinstance(value, bool) else value


def check_depth(value: Any) -> None:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise ValueError(_TOO_DEEP)


def _without_lone_surrogates(text: str) -> str:
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPES.sub(lambda match: "\\ufffd" if match[1] else match[0], text)
