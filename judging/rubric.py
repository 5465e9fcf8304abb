"""Scoring a conversation by its case's weighted items."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

from evalplatform.errors import Refused
from evalplatform.llm.caller import Caller
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from evalplatform.patterns import Undecidable
from evalplatform.values import JsonObject
from judging.asking import Question, ask_judge, closed_object
from judging.checks import ReadState, run_check
from judging.items import Check, ScoringItem
from judging.judgments import ItemVerdict, Judged

ITEMS_PER_CALL = 25

_BRIEF = (
    "You grade an AI agent's conversation against the items listed after it. Decide each item on its own, from what "
    "the agent said and did. An item passes only if the conversation shows that it is met; an item that forbids "
    "something passes if that never happens.\n"
    'Reply with only a JSON object that has one property for each item, like {"item_1": {"reason": "one or two '
    'sentences", "steps": [numbers of the steps that show it], "passed": true or false}}.'
)
# The reason comes first so that the verdict is written after the thinking.
_VERDICT = closed_object(
    reason={"type": "string"}, steps={"type": "array", "items": {"type": "integer"}}, passed={"type": "boolean"}
)
# A slow pattern holds up neither the event loop nor its default threads, which resolve host names.
_pattern_threads = ThreadPoolExecutor(4, thread_name_prefix="checks")


class RubricScore(NamedTuple):
    score: float
    passed: bool
    vetoed: bool


def score_rubric(items: Sequence[ScoringItem], passed: Sequence[bool]) -> RubricScore:
    outcomes = list(zip(items, passed, strict=True))
    if any(item.veto and not met for item, met in outcomes):
        return RubricScore(0.0, passed=False, vetoed=True)
    share = math.fsum(item.weight for item, met in outcomes if met) / math.fsum(item.weight for item in items)
    # Rounding only removes floating-point dust, which would put 29 of 100 below a threshold of 29.
    return RubricScore(round(100 * share, 10), passed=all(passed), vetoed=False)


def reviewed_columns(
    items: Sequence[ScoringItem], verdicts: Sequence[ItemVerdict], reviews: Mapping[int, bool]
) -> dict[str, Any]:
    """A stored judgment's figures. People's verdicts, by item index, count instead of the judge's."""
    passed = [reviews.get(index, verdict.passed) for index, verdict in enumerate(verdicts)]
    return {**score_rubric(items, passed)._asdict(), "marks": "".join("01"[mark] for mark in passed)}


async def judge_rubric(
    caller: Caller,
    judge: Target | None,
    instructions: str,
    items: Sequence[ScoringItem],
    messages: Sequence[Message],
    read_state: ReadState,
) -> Judged:
    verdicts: dict[int, ItemVerdict] = {}
    for number, item in enumerate(items, 1):
        if item.check:
            try:
                verdicts[number] = await _decide(item.check, messages, read_state)
            except Undecidable as error:
                return Judged(status="error", error=f"The check of item {number} could not be evaluated: {error}")

    for_judge = [number for number in range(1, len(items) + 1) if number not in verdicts]
    shortened = False
    for start in range(0, len(for_judge), ITEMS_PER_CALL):
        if judge is None:
            return Judged(status="error", error=f"Item {for_judge[0]} needs a judge model, and the run has none.")
        numbers = for_judge[start : start + ITEMS_PER_CALL]
        texts = {f"item_{number}": items[number - 1].text for number in numbers}
        judged = await ask_judge(caller, judge, _question(texts, instructions, messages))
        if judged.status != "valid":
            return judged
        verdicts.update(zip(numbers, judged.verdicts, strict=True))
        shortened |= judged.shortened
    return Judged(status="valid", verdicts=[verdicts[number] for number in sorted(verdicts)], shortened=shortened)


async def _decide(check: Check, messages: Sequence[Message], read_state: ReadState) -> ItemVerdict:
    if check.type in ("regex", "jsonSchema"):
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(_pattern_threads, run_check, check, messages, read_state)
    return run_check(check, messages, read_state)


def _question(texts: dict[str, str], instructions: str, messages: Sequence[Message]) -> Question:
    def read(reply: Any) -> Judged:
        if not isinstance(reply, dict) or reply.keys() != texts.keys():
            raise ValueError(f"it must be an object with exactly these properties: {', '.join(texts)}")
        return Judged(status="valid", verdicts=[_verdict(name, reply[name], len(messages)) for name in texts])

    listed = "\n".join(f"{name}: {text}" for name, text in texts.items())
    return Question(_BRIEF, instructions, messages, f"Items:\n{listed}", _schema(tuple(texts)), read)


@lru_cache(maxsize=256)
def _schema(names: tuple[str, ...]) -> JsonObject:
    return closed_object(**dict.fromkeys(names, _VERDICT))


def _verdict(name: str, data: Any, step_count: int) -> ItemVerdict:
    try:
        verdict = ItemVerdict.parse(data)
    except Refused as error:
        raise ValueError(f"{name}: {error}") from None
    if verdict.steps:
        verdict.steps = sorted({step for step in verdict.steps if 1 <= step <= step_count})
    return verdict
