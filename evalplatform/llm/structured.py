"""Asking a model for JSON: validated as a whole, with one chance to repair it."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from evalplatform import jsontext
from evalplatform.errors import Refused
from evalplatform.llm.caller import Caller
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject

T = TypeVar("T")

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class UnusableReply(Exception):
    def __init__(self, problem: str, raw: str) -> None:
        super().__init__(problem)
        self.raw = raw


async def ask_structured(
    caller: Caller, target: Target, messages: Sequence[Message], schema: JsonObject | None, read: Callable[[Any], T]
) -> T:
    """`read` turns the reply's JSON into the answer, raising ValueError or Refused if it does not fit."""
    reply = await caller.ask(target, messages, schema=schema)
    try:
        return _read(reply.message.content, read)
    except UnusableReply as error:
        said = Message(role="assistant", content=error.raw or "(no text)")
        repair = Message(role="user", content=f"That reply cannot be used: {error}\nSend the whole JSON object again.")
    reply = await caller.ask(target, [*messages, said, repair], schema=schema)
    return _read(reply.message.content, read)


def _read(text: str, read: Callable[[Any], T]) -> T:
    fenced = _FENCED.fullmatch(text.strip())
    try:
        return read(jsontext.loads(fenced[1] if fenced else text))
    except (ValueError, Refused) as error:
        raise UnusableReply(str(error), text) from None
