"""Users' regular expressions, which are bounded both in size and in the time they may take to match."""

from functools import lru_cache
from importlib import import_module
from typing import Any

lazy import regex

from evalplatform import limits


class Undecidable(Exception):
    """A pattern or schema could not be applied, so nothing is known about whether the input fits it."""


@lru_cache(maxsize=256)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Raises ValueError, naming what is wrong with the pattern."""
    if len(pattern) > limits.PATTERN_LENGTH:
        raise ValueError(f"A regular expression may have at most {limits.PATTERN_LENGTH:,} characters.")
    try:
        if _unrolled_size(_parsed(pattern)) > limits.PATTERN_UNROLLED_SIZE:
            raise ValueError("its repeat counts are too large")
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"Not a usable regular expression: {error}") from None


def search(pattern: str, text: str, seconds: float = limits.MATCH_SECONDS) -> bool:
    try:
        # A negative timeout would mean none at all.
        return compiled(pattern).search(text, timeout=max(seconds, 1e-6), concurrent=True) is not None
    except TimeoutError, MemoryError:
        raise Undecidable(f"the regular expression {pattern} takes too long to match") from None


def _parsed(pattern: str) -> Any:
    """`regex` has no public parser, and no timeout for compiling, where it writes out every required repeat."""
    core = import_module("regex._regex_core")

    flags = 0
    while True:
        source = core.Source(pattern)
        info = core.Info(flags, source.char_type, {})
        info.guess_encoding = core.UNICODE
        source.ignore_space = bool(info.flags & core.VERBOSE)
        try:
            return core._parse_pattern(source, info)
        except core._UnscopedFlagSet:
            flags = info.global_flags


def _unrolled_size(node: Any) -> int:
    if isinstance(node, (list, tuple)):
        return sum(map(_unrolled_size, node))
    if not hasattr(node, "max_width"):
        return 0
    parts = [part for name, part in vars(node).items() if not name.startswith("_")]
    return 1 + (getattr(node, "min_count", 0) + 1) * _unrolled_size(parts)
