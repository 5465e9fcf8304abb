"""Scoring a conversation by a judge's two ratings and by what it measurably used."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from evalplatform.llm.caller import Caller
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from evalplatform.values import Value
from judging.asking import Question, ask_judge, closed_object
from judging.judgments import Finding, Judged

TOP_RATING = 4
LOWEST_SCORING_CORRECTNESS = 3

_BRIEF = (
    "You rate how an AI agent carried out the task in a conversation, on two scales of whole numbers.\n"
    "correctness: 4 complete and right; 3 right, with minor flaws; 2 partly done, or with a serious error; "
    "1 mostly wrong; 0 not done. Trust what the tool results show over what the agent claims.\n"
    "efficiency: 4 nothing wasted; 3 a little needless work; 2 clear detours or repeats; 1 mostly wasted work; "
    "0 no progress.\n"
    'Reply with only a JSON object, like {"summary": "a short explanation", "findings": [{"text": "one thing that '
    'went well or badly", "step": the number of its step, or 0 for none}], "correctness": 0 to 4, '
    '"efficiency": 0 to 4}.'
)
_RATING = {"type": "integer", "enum": list(range(TOP_RATING + 1))}
_SCHEMA = closed_object(
    summary={"type": "string"},
    findings={"type": "array", "items": closed_object(text={"type": "string"}, step={"type": "integer"})},
    correctness=_RATING,
    efficiency=_RATING,
)


class RatingsReply(Value):
    summary: str
    findings: list[Finding]
    correctness: int = Field(ge=0, le=TOP_RATING, strict=True)
    efficiency: int = Field(ge=0, le=TOP_RATING, strict=True)


async def judge_ratings(caller: Caller, judge: Target, instructions: str, messages: Sequence[Message]) -> Judged:
    def read(data: Any) -> Judged:
        reply = RatingsReply.parse(data)
        for finding in reply.findings:
            if finding.step not in range(1, len(messages) + 1):
                finding.step = None
        return Judged(status="valid", **dict(reply))

    return await ask_judge(caller, judge, Question(_BRIEF, instructions, messages, "Rate the agent.", _SCHEMA, read))


def measured_efficiency(tokens: int | None, calls: int, median_tokens: float | None, median_calls: float) -> float:
    """From 0 to 1, and 0.5 at the medians. Tokens that the provider did not report count as the median."""
    for_tokens = 0.5 if tokens is None or median_tokens is None else _thrift(tokens, median_tokens)
    return (for_tokens + _thrift(calls, median_calls)) / 2


def _thrift(used: float, median: float) -> float:
    return median / (median + used) if median or used else 0.5


def ratings_score(correctness: int, efficiency: int, measured: float) -> float:
    if correctness < LOWEST_SCORING_CORRECTNESS:
        return 0.0
    return correctness / TOP_RATING * (80 + 10 * efficiency / TOP_RATING + 10 * measured)
