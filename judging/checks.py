"""Deciding code checks from a finished conversation."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import from_json

from evalplatform import jsontext, patterns
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.patterns import Undecidable
from evalplatform.schemas import Schema
from judging.items import Check, counted
from judging.judgments import ItemVerdict

ReadState = Callable[[str, str | None], Any]

_QUOTED_LENGTH = 200


def run_check(check: Check, messages: Sequence[Message], read_state: ReadState) -> ItemVerdict:
    """Raises Undecidable when the check can be said neither to pass nor to fail."""
    match check.type:
        case "toolCalled" | "toolNotCalled":
            return _tool_called(check, _calls(messages))
        case "toolOrder":
            return _tool_order(check.value, _calls(messages))
        case "maxToolCalls":
            count = len(_calls(messages))
            return ItemVerdict(passed=count <= check.value, reason=f"The agent made {counted(count, 'tool call')}.")
        case "state":
            return _state(check, read_state)
    for step in range(len(messages), 0, -1):
        message = messages[step - 1]
        if message.role == "assistant" and (message.content or not message.tool_calls):
            passed, finding = _on_reply(check, message.content)
            return ItemVerdict(passed=passed, reason=f"The last reply {finding}", steps=[step])
    return ItemVerdict(passed=check.type == "notContains", reason="The agent never replied.")


def _on_reply(check: Check, reply: str) -> tuple[bool, str]:
    if check.type == "equals":
        return reply.strip() == check.value.strip(), f"is {_quoted(reply.strip())}."
    if check.type == "regex":
        found = patterns.search(check.value, reply)
        return found, "matches the pattern." if found else "does not match the pattern."
    if check.type == "jsonSchema":
        try:
            value = from_json(reply, allow_inf_nan=False)
        except ValueError as error:
            return False, f"is not JSON: {error}."
        problem = Schema(check.value).mismatch(value)
        return not problem, f"does not fit the schema. {problem}" if problem else "fits the schema."
    found = check.value in reply
    return found == (check.type == "contains"), f"{'contains' if found else 'does not contain'} {_quoted(check.value)}."


def _calls(messages: Sequence[Message]) -> list[tuple[int, ToolCall]]:
    return [(step, call) for step, message in enumerate(messages, 1) for call in message.tool_calls]


def _tool_called(check: Check, calls: list[tuple[int, ToolCall]]) -> ItemVerdict:
    steps = [step for step, call in calls if call.name == check.value and _has_arguments(call, check.arguments)]
    called = bool(steps) if check.times is None else len(steps) == check.times
    arguments = " with these arguments" if check.arguments else ""
    return ItemVerdict(
        passed=called == (check.type == "toolCalled"),
        reason=f"{check.value} was called {counted(len(steps), 'time')}{arguments}.",
        steps=sorted(set(steps)),
    )


def _has_arguments(call: ToolCall, expected: dict[str, Any] | None) -> bool:
    if not expected:
        return True
    try:
        given = call.parsed_arguments()
    except ValueError:
        return False
    return all(name in given and _same(given[name], value) for name, value in expected.items())


def _tool_order(names: list[str], calls: list[tuple[int, ToolCall]]) -> ItemVerdict:
    remaining = iter(calls)
    steps: list[int] = []
    for position, name in enumerate(names):
        step = next((step for step, call in remaining if call.name == name), None)
        if step is None:
            after = f" after {names[position - 1]}" if position else ""
            return ItemVerdict(passed=False, reason=f"{name} was not called{after}.", steps=sorted(set(steps)))
        steps.append(step)
    return ItemVerdict(passed=True, reason="The tools were called in this order.", steps=sorted(set(steps)))


def _state(check: Check, read_state: ReadState) -> ItemVerdict:
    try:
        found = read_state(check.path or "", check.store)
    except LookupError:
        try:
            read_state("", check.store)
        except LookupError as error:  # the store itself is missing, which says nothing about the agent
            raise Undecidable(f"its store cannot be read: {error}") from None
        return ItemVerdict(passed=False, reason=f"At the end there is nothing at {check.path}.")
    return ItemVerdict(passed=_same(found, check.value), reason=f"At the end it is {_quoted(found)}.")


def _same(left: Any, right: Any) -> bool:
    return jsontext.canonical(left) == jsontext.canonical(right)


def _quoted(value: Any) -> str:
    text = jsontext.readable(value)
    return text if len(text) <= _QUOTED_LENGTH else f"{text[:_QUOTED_LENGTH]}…"
