"""The small language of store tools: tests on a record, and edits."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import StringConstraints

from evalplatform.jsontext import canonical
from evalplatform.values import Value
from tools.errors import ToolRefusal
from tools.stores.document import MISSING, Path, Write, value_at
from tools.stores.references import KEY, STORE, Scope, as_key, as_reference, is_number, is_reference, steps_of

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


class StoreRule(Value):
    field: FieldPath

    @cached_property
    def field_reference(self) -> str:
        return as_reference(self.field)


class StoreTest(StoreRule):
    operator: Operator = "equals"
    value: Any = None

    def lacks_its_argument(self, scope: Scope) -> bool:
        names_one = is_reference(self.value) and self.value.startswith("$arguments")
        return names_one and scope.resolve(self.value) in (MISSING, None)

    def holds(self, scope: Scope) -> bool:
        wanted = scope.resolve(self.value)
        if self.field == KEY:
            return TESTS[self.operator][1](as_key(scope.key), as_key(wanted))
        return TESTS[self.operator][1](scope.resolve(self.field_reference), wanted)


class StoreCondition(StoreTest):
    message: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class StoreEdit(StoreRule):
    action: Literal["set", "add", "subtract", "append", "remove"] = "set"
    value: Any = None
    if_present: bool = False

    @property
    def is_elsewhere(self) -> bool:
        return steps_of(self.field_reference)[0] == STORE

    def write(self, document: Any, record_path: Path, scope: Scope) -> Write | None:
        """None if it changes nothing, as when its argument was left out. Raises LookupError or OverflowError."""
        _, *steps = steps_of(self.field_reference)
        if (value := scope.resolve(self.value)) is MISSING:
            return None
        start, rest = [] if self.is_elsewhere else record_path, scope.path(steps)
        current = MISSING if rest is None else value_at(document, [*start, *rest])
        if current is MISSING and (self.if_present or self.action == "remove"):
            return None
        if rest is None or _would_invent(value_at(document, start), steps, rest):
            raise LookupError
        path = [*start, *rest]
        if self.action == "remove":
            return (path,)
        if self.action == "append" and isinstance(current, list):
            return [*path, "-"], value
        return path, value if self.action == "set" else self._combined(current, value)

    def _combined(self, current: Any, value: Any) -> Any:
        absent = current is MISSING or current is None
        if self.action == "append":
            if not absent:
                raise ToolRefusal(f"The field {self.field} is not a list.")
            return [value]
        if not (is_number(value) and (absent or is_number(current))):
            raise ToolRefusal(f"The field {self.field} and the amount must both be numbers.")
        return _sum(0 if absent else current, value if self.action == "add" else -value)


def _would_invent(value: Any, steps: list[str], path: list[str]) -> bool:
    """A key that a model made up must not bring a record into being, although the last step may add a field."""
    for position, (step, key) in enumerate(zip(steps, path, strict=True), 1):
        parent, value = value, value_at(value, [key])
        if value is MISSING and is_reference(step) and (position < len(steps) or isinstance(parent, list)):
            return True
    return False


def _sum(first: float, second: float) -> float:
    if isinstance(first, int) and isinstance(second, int):
        return first + second
    # In decimal, so that a balance of 0.1 plus 0.2 is the 0.3 that a check expects.
    if math.isinf(total := float(Decimal(str(first)) + Decimal(str(second)))):
        raise OverflowError
    return total
