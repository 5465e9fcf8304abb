"""Paths in a store tool's declaration, and the references that bring in a call's arguments and data."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from evalplatform.values import JsonObject
from tools.stores.document import MISSING, value_at

KEY = "$key"
STORE = "$store"
_REFERENCE = re.compile(r"\$key|\$(arguments|record|store)([.\[].+)?")
_NEAR_MISS = re.compile(r"\$(arg|rec|key|param|stor)\w*([.\[]\S*)?", re.IGNORECASE)
_NAME = re.compile(r"[^.\[\]]+")
_STEP = re.compile(r"(?:^|(?<=.)\.)([^.\[\]]+)|\[([^\[\]]+)\]")


@lru_cache(maxsize=4096)
def steps_of(path: str) -> tuple[str, ...]:
    """`a.b[c.d]` has the steps a, b and c.d. Raises ValueError."""
    if _STEP.sub("", path):
        raise ValueError(f"{path} is not a path. Write it like address.city or $store.users[$record.user_id].name.")
    return tuple(name or bracketed for name, bracketed in _STEP.findall(path))


def path_text(*steps: str) -> str:
    return "".join(f".{step}" if _NAME.fullmatch(step) else f"[{step}]" for step in steps).removeprefix(".")


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def references(template: Any) -> Iterator[tuple[str, ...]]:
    """The steps of each one. Raises ValueError for a misspelt one, which would otherwise pass for plain text."""
    if isinstance(template, (dict, list)):
        for part in template.values() if isinstance(template, dict) else template:
            yield from references(part)
    elif is_reference(template):
        yield (steps := steps_of(template))
        yield from references(list(steps[1:]))
    elif isinstance(template, str) and _NEAR_MISS.fullmatch(template):
        raise ValueError(f"{template} is not a reference. Use $arguments.NAME, $record.FIELD, $store.PATH or $key.")


def as_reference(field: str) -> str:
    """A field that is not a reference is one of the record's."""
    if is_reference(field) or _NEAR_MISS.fullmatch(field):
        return field
    return f"$record{field}" if field.startswith("[") else f"$record.{field}"


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def as_key(value: Any) -> Any:
    """The keys of a JSON object are text, while a tool may well take a whole number for one."""
    return str(int(value)) if is_number(value) and value == int(value) else value


class Scope(NamedTuple):
    """What references can name."""

    arguments: JsonObject
    key: str | int = MISSING
    record: Any = MISSING
    store: Any = MISSING

    def resolve(self, template: Any) -> Any:
        """Only the declaration is searched for references: what they bring in stays as it is."""
        if isinstance(template, dict):
            return {key: value for key, part in template.items() if (value := self.resolve(part)) is not MISSING}
        if isinstance(template, list):
            return [value for part in template if (value := self.resolve(part)) is not MISSING]
        if not is_reference(template):
            return template
        root, *steps = steps_of(template)
        path = self.path(steps)
        return MISSING if path is None else value_at(getattr(self, root[1:]), path)

    def path(self, steps: list[str]) -> list[str] | None:
        """None if one of the steps is a reference to something that cannot be a key."""
        path = [as_key(self.resolve(step)) for step in steps]
        return path if all(isinstance(step, str) for step in path) else None
