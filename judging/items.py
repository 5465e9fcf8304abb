"""A case's scoring items."""

from pydantic import Field

from evalplatform.values import JsonObject, Value


class ScoringItem(Value):
    text: str = ""
    weight: float = Field(1, ge=0)
    veto: bool = False
    check: JsonObject | None = None
