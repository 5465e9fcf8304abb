"""A conversation's copy of a store. Nothing is changed in place, so every copy shares all that it has not written."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from evalplatform.jsontext import canonical

Path = Sequence[str | int]
Write = tuple[Path] | tuple[Path, Any]  # without a value, it deletes
Records = dict[str, Any] | list[Any]

MISSING: Any = object()


class Change(NamedTuple):
    store: str
    pointer: str
    before: Any  # None for something added
    after: Any  # None for something removed


def _index(items: list[Any], step: str | int) -> int | None:
    text = str(step)
    return int(text) if text.isdecimal() and len(text) < 10 and int(text) < len(items) else None


def value_at(value: Any, path: Path) -> Any:
    """MISSING where the path leads nowhere."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step, MISSING)
        elif isinstance(value, list) and (index := _index(value, step)) is not None:
            value = value[index]
        else:
            return MISSING
    return value


def entries(records: Records) -> Iterable[tuple[Any, Any]]:
    return records.items() if isinstance(records, dict) else enumerate(records)


def collections_at(document: Any, path: Path) -> list[tuple[Path, Records]]:
    """Each object or array that the path leads to, with its own path. The step "*" stands for every key."""
    found: list[tuple[Path, Any]] = [([], document)]
    for step in path:
        found = [
            ([*place, key], child)
            for place, parent in found
            for key, child in (entries(parent) if step == "*" else [(step, value_at(parent, [step]))])
            if isinstance(child, (dict, list))
        ]
    return found


def written(value: Any, path: Path, new: Any = MISSING) -> Any:
    """`value` with `new` at `path`, or without what was there. The step "-" appends to a list. Raises LookupError."""
    if not path:
        return new
    step, rest = path[0], path[1:]
    if value is MISSING or value is None:
        if new is MISSING:
            return value
        value = {}
    if isinstance(value, list) and step == "-":
        return [*value, written(MISSING, rest, new)]
    key: Any = _index(value, step) if isinstance(value, list) else step
    if key is None or not isinstance(value, (dict, list)):
        raise LookupError(f"“{step}” cannot be written there")
    copy: Any = value.copy()
    if (child := written(value_at(value, [key]), rest, new)) is not MISSING:
        copy[key] = child
    elif isinstance(copy, list) or key in copy:
        del copy[key]
    return copy


def replayed(document: Any, writes: Sequence[Write]) -> Any:
    for write in writes:
        document = written(document, *write)
    return document


def pointer_path(pointer: str) -> list[str]:
    if pointer and not pointer.startswith("/"):
        raise LookupError("A JSON Pointer starts with a slash.")
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def differences(store: str, before: Any, after: Any, pointer: str = "") -> Iterator[Change]:
    pairs: Iterator[tuple[str, Any, Any]]
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = ((key, before.get(key, MISSING), after.get(key, MISSING)) for key in before | after)
    elif isinstance(before, list) and isinstance(after, list):
        pairs = _aligned(before, after)
    else:
        if canonical(before) != canonical(after):
            yield Change(store, pointer, None if before is MISSING else before, None if after is MISSING else after)
        return
    for step, old, new in pairs:
        if old is not new:
            yield from differences(store, old, new, f"{pointer}/{step.replace('~', '~0').replace('/', '~1')}")


def _aligned(before: list[Any], after: list[Any]) -> Iterator[tuple[str, Any, Any]]:
    """Pairs up two lists' items, so that removing one does not read as a change to every later one."""
    matcher = SequenceMatcher(None, list(map(id, before)), list(map(id, after)))
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            pairs = zip_longest(before[old_start:old_end], after[new_start:new_end], fillvalue=MISSING)
            for offset, (old, new) in enumerate(pairs):
                yield str((old_start if new is MISSING else new_start) + offset), old, new
