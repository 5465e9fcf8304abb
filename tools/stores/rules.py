"""The small language of store tools: references, tests on a record and edits to it."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import StringConstraints

from evalplatform.jsontext import canonical
from evalplatform.values import JsonObject, Value
from tools.errors import ToolRefusal
from tools.stores.document import MISSING, value_at, written

KEY = "$key"
_REFERENCE = re.compile(r"\$key|\$(arguments|record)(\..+)?")
_NEAR_MISS = re.compile(r"\$(arg|rec|key|param)\w*(\.\S*)?", re.IGNORECASE)

Operator = Literal[
    "equals",
    "equalsIgnoringCase",
    "notEquals",
    "oneOf",
    "contains",
    "lessThan",
    "atMost",
    "greaterThan",
    "atLeast",
    "exists",
    "missing",
]
FieldPath = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class Scope(NamedTuple):
    """What references can name."""

    arguments: JsonObject
    key: str | int = MISSING
    record: Any = MISSING

    def resolve(self, template: Any) -> Any:
        """Only the declaration is searched for references: what they bring in stays as it is."""
        if isinstance(template, dict):
            return {key: value for key, part in template.items() if (value := self.resolve(part)) is not MISSING}
        if isinstance(template, list):
            return [value for part in template if (value := self.resolve(part)) is not MISSING]
        if not is_reference(template):
            return template
        root, *path = template[1:].split(".")
        return value_at(getattr(self, root), path)

    def field(self, name: str) -> Any:
        return self.resolve(name) if is_reference(name) else value_at(self.record, name.split("."))


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def references(template: Any) -> Iterator[str]:
    """Raises ValueError for a misspelt one, which would otherwise pass for plain text."""
    if isinstance(template, (dict, list)):
        for part in template.values() if isinstance(template, dict) else template:
            yield from references(part)
    elif is_reference(template):
        yield template
    elif isinstance(template, str) and _NEAR_MISS.fullmatch(template):
        raise ValueError(f"{template} is not a reference. Use $arguments.NAME, $record.FIELD or $key.")


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _equals(found: Any, wanted: Any) -> bool:
    return found is not MISSING and found == wanted and canonical(found) == canonical(wanted)


def _equals_ignoring_case(found: Any, wanted: Any) -> bool:
    if isinstance(found, str) and isinstance(wanted, str):
        return found.casefold() == wanted.casefold()
    return _equals(found, wanted)


def _contains(found: Any, wanted: Any) -> bool:
    if isinstance(found, str):
        return isinstance(wanted, str) and wanted.casefold() in found.casefold()
    return isinstance(found, (list, dict)) and any(_equals(item, wanted) for item in found)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def test(found: Any, wanted: Any) -> bool:
        comparable = (is_number(found) and is_number(wanted)) or (isinstance(found, str) and isinstance(wanted, str))
        return comparable and compare(found, wanted)

    return test


TESTS: dict[Operator, tuple[str, Callable[[Any, Any], bool]]] = {
    "equals": ("is", _equals),
    "equalsIgnoringCase": ("is, ignoring case", _equals_ignoring_case),
    "notEquals": ("is not", lambda found, wanted: not _equals(found, wanted)),
    "oneOf": ("is one of", lambda found, wanted: not isinstance(wanted, str) and _contains(wanted, found)),
    "contains": ("contains", _contains),
    "lessThan": ("is less than", _ordered(operator.lt)),
    "atMost": ("is at most", _ordered(operator.le)),
    "greaterThan": ("is more than", _ordered(operator.gt)),
    "atLeast": ("is at least", _ordered(operator.ge)),
    "exists": ("has a value", lambda found, _: found is not MISSING and found is not None),
    "missing": ("has no value", lambda found, _: found is MISSING or found is None),
}


class StoreTest(Value):
    field: FieldPath
    operator: Operator = "equals"
    value: Any = None

    def lacks_its_argument(self, scope: Scope) -> bool:
        names_one = is_reference(self.value) and self.value.startswith("$arguments")
        return names_one and scope.resolve(self.value) in (MISSING, None)

    def holds(self, scope: Scope) -> bool:
        wanted = scope.resolve(self.value)
        if self.field == KEY:
            return TESTS[self.operator][1](as_key(scope.key), as_key(wanted))
        return TESTS[self.operator][1](scope.field(self.field), wanted)


class StoreCondition(StoreTest):
    message: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def as_key(value: Any) -> Any:
    """The keys of a JSON object are text, while a tool may well take a whole number for one."""
    return str(int(value)) if is_number(value) and value == int(value) else value


class StoreEdit(Value):
    field: FieldPath
    action: Literal["set", "add", "subtract", "append", "remove"] = "set"
    value: Any = None

    def applied(self, record: Any, scope: Scope) -> Any:
        """`record` after this edit. One whose value is an argument that was left out changes nothing."""
        path, value = self.field.split("."), scope.resolve(self.value)
        try:
            if self.action == "remove":
                return written(record, path)
            if value is MISSING:
                return record
            if self.action == "set":
                return written(record, path, value)
            return written(record, path, self._combined(value_at(record, path), value))
        except (LookupError, OverflowError):
            raise ToolRefusal(f"The field {self.field} cannot be changed in this record.") from None

    def _combined(self, current: Any, value: Any) -> Any:
        absent = current is MISSING or current is None
        if self.action == "append":
            if not (absent or isinstance(current, list)):
                raise ToolRefusal(f"The field {self.field} is not a list.")
            return [value] if absent else [*current, value]
        if not (is_number(value) and (absent or is_number(current))):
            raise ToolRefusal(f"The field {self.field} and the amount must both be numbers.")
        return _sum(0 if absent else current, value if self.action == "add" else -value)


def _sum(first: float, second: float) -> float:
    if isinstance(first, int) and isinstance(second, int):
        return first + second
    # In decimal, so that a balance of 0.1 plus 0.2 is the 0.3 that a check expects.
    if math.isinf(total := float(Decimal(str(first)) + Decimal(str(second)))):
        raise OverflowError
    return total
