"""A case's scoring items, and the rules that they meet before they are saved."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from evalplatform import jsontext, limits, patterns, schemas
from evalplatform.values import JsonObject, Name, Value

CheckType = Literal[
    "equals",
    "contains",
    "notContains",
    "regex",
    "jsonSchema",
    "toolCalled",
    "toolNotCalled",
    "toolOrder",
    "maxToolCalls",
    "state",
]

_POINTER = re.compile(r"(/([^/~]|~[01])*)*")
_OPTIONS = {
    "arguments": ("toolCalled", "toolNotCalled"),
    "times": ("toolCalled", "toolNotCalled"),
    "path": ("state",),
    "store": ("state",),
}


class Check(Value):
    """An item that code decides, at no cost."""

    type: CheckType
    value: Any
    arguments: JsonObject | None = None
    times: int | None = Field(None, ge=0)
    path: str | None = None
    store: Name | None = None

    @field_validator("value")
    @classmethod
    def _value_fits_type(cls, value: Any, info: ValidationInfo) -> Any:
        match info.data.get("type"):
            case "equals":
                _expect(isinstance(value, str), "Give the text of the reply, as a string.")
            case "contains" | "notContains":
                _expect(isinstance(value, str) and value, "Give the text to look for, as a string.")
            case "regex":
                _expect(isinstance(value, str) and value, "Give a regular expression, as a string.")
                patterns.compiled(value)
            case "jsonSchema":
                _expect(isinstance(value, dict), "Give a JSON Schema, as an object.")
                schemas.checked(value)
            case "toolCalled" | "toolNotCalled":
                _expect(_is_name(value), "Give the tool's name, without spaces.")
            case "toolOrder":
                _expect(isinstance(value, list) and value and all(map(_is_name, value)), "Give a list of tool names.")
            case "maxToolCalls":
                _expect(type(value) is int and value >= 0, "Give a whole number, 0 or more.")
        return value

    @field_validator("path")
    @classmethod
    def _is_pointer(cls, path: str | None) -> str | None:
        _expect(path is None or _POINTER.fullmatch(path), "Give a JSON Pointer, such as /orders/1042/status.")
        return path

    @model_validator(mode="after")
    def _options_fit_type(self) -> Self:
        for option, types in _OPTIONS.items():
            if getattr(self, option) is not None and self.type not in types:
                raise ValueError(f"A {self.type} check takes no {option}.")
        _expect(self.type != "state" or self.path is not None, "A state check needs a path.")
        return self

    def describe(self) -> str:
        match self.type:
            case "equals":
                return f"The last reply is exactly “{self.value}”"
            case "contains":
                return f"The last reply contains “{self.value}”"
            case "notContains":
                return f"The last reply does not contain “{self.value}”"
            case "regex":
                return f"The last reply matches the pattern {self.value}"
            case "jsonSchema":
                return "The last reply is JSON that fits the schema"
            case "toolCalled" | "toolNotCalled":
                verb = "is called" if self.type == "toolCalled" else "is not called"
                times = "" if self.times is None else f" exactly {counted(self.times, 'time')}"
                arguments = f" with {jsontext.readable(self.arguments)}" if self.arguments else ""
                return f"{self.value} {verb}{times}{arguments}"
            case "toolOrder":
                return f"Tools are called in the order {', '.join(self.value)}"
            case "maxToolCalls":
                return f"At most {counted(self.value, 'tool call')}"
            case "state":
                place = (self.path or "the document") + (f" in {self.store}" if self.store else "")
                return f"At the end, {place} is {jsontext.readable(self.value)}"


class ScoringItem(Value):
    text: str = ""
    weight: float = Field(1, ge=0, le=limits.ITEM_WEIGHT)
    veto: bool = False
    check: Check | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        _expect(self.check or self.text.strip(), "An item needs a text for the judge, or a check.")
        return self

    @property
    def label(self) -> str:
        """What to show for the item: a check without a text describes itself."""
        return self.check.describe() if self.check and not self.text.strip() else self.text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value.split() == [value]


def _scorable(items: list[ScoringItem]) -> list[ScoringItem]:
    _expect(not items or any(item.weight for item in items), "At least one item needs a weight above 0.")
    return items


ScoringItems = Annotated[list[ScoringItem], Field(max_length=limits.ITEMS_PER_CASE), AfterValidator(_scorable)]
