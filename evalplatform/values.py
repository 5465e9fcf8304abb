"""The base of every pydantic value: camelCase outside, unknown fields refused."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from evalplatform import limits
from evalplatform.errors import Problem, Refused

Id = Annotated[int, Field(ge=1, le=limits.LARGEST_ID)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_LENGTH)]
JsonObject = dict[str, Any]

_PROBLEMS_SHOWN = 20


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("This must not be blank.")
    return text


FilledText = Annotated[str, AfterValidator(_not_blank)]


class Value(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        allow_inf_nan=False,
        protected_namespaces=(),
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validate what a user sent, refusing it with the names of the wrong fields."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problems = [_problem(detail) for detail in error.errors()[:_PROBLEMS_SHOWN]]
            raise Refused("; ".join(map(str, problems)), problems=problems) from None

    def stored(self) -> JsonObject:
        """The compact form for a JSON column; `model_validate` reads it back."""
        return self.model_dump(exclude_defaults=True)


class Body(Value):
    """Generated clients send null for the optional fields that they leave unset, so null means the default."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict) or None not in data.values():
            return data
        optional = {to_camel(name) for name, field in cls.model_fields.items() if not field.is_required()}
        return {name: value for name, value in data.items() if value is not None or to_camel(name) not in optional}


def _problem(detail: ErrorDetails) -> Problem:
    reworded = {"extra_forbidden": "Unknown field.", "model_type": "Input should be an object"}
    message = reworded.get(detail["type"], detail["msg"].removeprefix("Value error, "))
    return Problem(".".join(map(str, detail["loc"])), message)
