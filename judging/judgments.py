"""What judging a conversation gives, for each of the three ways to score."""

from typing import Literal

from pydantic import Field, StrictBool

from evalplatform.llm.targets import Target
from evalplatform.values import Value


class ItemVerdict(Value):
    passed: StrictBool
    reason: str
    steps: list[int] = Field(default_factory=list)  # steps count every message from 1


class Finding(Value):
    text: str
    step: int | None = None


class Judged(Value):
    status: Literal["valid", "invalid", "error"]
    error: str = ""
    raw_reply: str = ""  # kept when invalid
    shortened: bool = False  # long tool results were cut to fit the judge

    # Rubric: one verdict for each of the case's items, in order.
    verdicts: list[ItemVerdict] = Field(default_factory=list)

    # Ratings.
    correctness: int | None = None
    efficiency: int | None = None
    summary: str = ""
    findings: list[Finding] = Field(default_factory=list)

    # Evaluators.
    label: str | None = None
    reason: str = ""


class FrozenEvaluator(Value):
    id: int
    display_name: str
    prompt: str
    judgment_scores: dict[str, float]
    data_fields: dict[str, str] = Field(default_factory=dict)
    include_conversation_system: bool = True
    is_multiturn: bool = True
    judge: Target
