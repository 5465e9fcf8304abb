"""Conversations in OpenAI's message format, in and out."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from evalplatform import jsontext
from evalplatform.errors import Refused
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.values import JsonObject, Value

_ROLES: dict[str, Any] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


def read_messages(data: Any) -> list[Message]:
    """Fields that a message does not need, such as `name` or `annotations`, are ignored."""
    if not isinstance(data, (list, tuple)):
        raise Refused("Messages must be a list.")
    messages = []
    for number, entry in enumerate(data, 1):
        try:
            messages.append(entry if isinstance(entry, Message) else _message(entry, number))
        except ValueError as error:
            raise Refused(f"Message {number}: {error}") from None
    return messages


def _message(entry: Any, number: int) -> Message:
    if not isinstance(entry, dict):
        raise ValueError("it must be an object with a role and content.")
    if not (role := _ROLES.get(str(entry.get("role")).lower())):
        raise ValueError("its role must be system, user, assistant or tool.")
    calls = entry.get("tool_calls") or entry.get("toolCalls") or []
    if legacy_call := entry.get("function_call"):
        calls = calls or [legacy_call]
    if not isinstance(calls, list) or (calls and role != "assistant"):
        raise ValueError("tool calls must be a list, on an assistant message.")
    if role in ("system", "user") and entry.get("content") is None:
        raise ValueError("it has no content.")
    answers = _id(entry.get("tool_call_id", entry.get("toolCallId"))) if role == "tool" else None
    content = entry.get("content")
    return Message(
        role=role,
        content=_text(entry.get("refusal") if content is None else content, role),
        tool_calls=tuple(_call(call, f"call_{number}_{index}") for index, call in enumerate(calls, 1)),
        tool_call_id=answers,
        is_error=role == "tool" and entry.get("is_error", entry.get("isError")) is True,
    )


def _id(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


def _text(content: Any, role: str) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        texts = [_part_text(part) for part in content]
        if role != "tool" and None in texts:
            part = content[texts.index(None)]
            kind = part.get("type") if isinstance(part, dict) else type(part).__name__
            raise ValueError(f"only text is supported, and it has a part of type “{kind}”.")
        # A tool may have returned a list, which is data rather than parts.
        if role != "tool" or (content and None not in texts and isinstance(content[0], dict)):
            return "\n".join(text for text in texts if text)
    if isinstance(content, dict) and role != "tool":
        raise ValueError("its content must be text or a list of text parts.")
    return jsontext.readable(content)


def _part_text(part: Any) -> str | None:
    if isinstance(part, dict) and part.get("type", "text") in _TEXT_PARTS:
        part = part.get("text", part.get("refusal", part.get("content")))
    return part if isinstance(part, str) else None


def _call(call: Any, default_id: str) -> ToolCall:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise ValueError("each tool call needs a function with a name.")
    arguments = function.get("arguments", function.get("args"))
    return ToolCall.of(_id(call.get("id")) or default_id, function["name"], arguments)


def write_messages(messages: Sequence[Message]) -> list[JsonObject]:
    return [message.as_openai() for message in messages]


def _validated(data: Any) -> list[Message]:
    try:
        return read_messages(data)
    except Refused as refusal:
        raise ValueError(str(refusal)) from None


OpenAiMessages = Annotated[
    list[Message],
    PlainValidator(_validated),
    PlainSerializer(write_messages),
    WithJsonSchema(
        {
            "type": "array",
            "description": "Messages in OpenAI's format.",
            "items": {
                "type": "object",
                "required": ["role"],
                "properties": {
                    "role": {"type": "string", "examples": ["user"]},
                    "content": {"examples": ["Where is my order?"]},
                    "tool_calls": {"type": ["array", "null"], "items": {"type": "object"}},
                    "tool_call_id": {"type": ["string", "null"]},
                },
            },
        }
    ),
]


class ApiFunctionCall(Value):
    name: str
    arguments: str


class ApiToolCall(Value):
    id: str
    type: Literal["function"]
    function: ApiFunctionCall


class ApiMessage(Value):
    id: int
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: list[ApiToolCall] | None
    tool_call_id: str | None


def api_messages(messages: Sequence[Message]) -> list[ApiMessage]:
    """A message's id is its step number, counted from 1."""
    return [
        ApiMessage(
            id=step,
            role=message.role,
            content=message.content,
            tool_calls=message.as_openai().get("tool_calls"),
            tool_call_id=message.tool_call_id,
        )
        for step, message in enumerate(messages, 1)
    ]


class PairedCall(NamedTuple):
    step: int  # of the message that made the call, counted from 1
    call: ToolCall
    result_step: int | None = None
    result: Message | None = None


def pair_calls(messages: Sequence[Message]) -> list[PairedCall]:
    """Every tool call in order, with its own result.

    Ids repeat in real transcripts, so a result answers the first open call with its id in the latest turn that has
    one. A result without an id answers the latest turn's first open call.
    """
    pairs: list[PairedCall] = []
    open_calls: list[int] = []  # positions in `pairs`, latest turn first
    for step, message in enumerate(messages, 1):
        if message.tool_calls:
            open_calls[:0] = range(len(pairs), len(pairs) + len(message.tool_calls))
            pairs += [PairedCall(step, call) for call in message.tool_calls]
        elif message.role == "tool":
            answered = (at for at in open_calls if message.tool_call_id in (pairs[at].call.id, None))
            if (position := next(answered, None)) is not None:
                open_calls.remove(position)
                pairs[position] = pairs[position]._replace(result_step=step, result=message)
    return pairs
