"""Asking a model for JSON: validated as a whole, with one chance to repair it."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from evalplatform import jsontext
from evalplatform.errors import Refused
from evalplatform.llm.caller import Caller, Reply
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_UNFINISHED = {"truncated": "it was cut off at the limit on output tokens", "refused": "the model refused to answer"}


class UnusableReply(Exception):
    def __init__(self, problem: str, raw: str) -> None:
        super().__init__(problem)
        self.raw = raw


async def ask_structured[T](
    caller: Caller, target: Target, messages: Sequence[Message], schema: JsonObject | None, read: Callable[[Any], T]
) -> T:
    """`read` turns the reply's JSON into the answer, raising ValueError or Refused if it does not fit."""
    reply = await caller.ask(target, messages, schema=schema)
    try:
        return _read(reply, read)
    except UnusableReply as error:
        said = Message(role="assistant", content=error.raw or "(no text)")
        repair = Message(role="user", content=f"That reply cannot be used: {error}\nSend the whole JSON object again.")
    reply = await caller.ask(target, [*messages, said, repair], schema=schema)
    return _read(reply, read)


def _read[T](reply: Reply, read: Callable[[Any], T]) -> T:
    text = reply.message.content
    fenced = _FENCED.fullmatch(text.strip())
    try:
        return read(jsontext.loads(fenced[1] if fenced else text))
    except (ValueError, Refused) as error:
        problem = f"it is not JSON ({error})" if isinstance(error, json.JSONDecodeError) else str(error)
        raise UnusableReply(_UNFINISHED.get(reply.stop, problem), text) from None
