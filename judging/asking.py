"""What the three ways to score share: one question to a judge about one conversation."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evalplatform.llm.caller import Caller
from evalplatform.llm.errors import ContextOverflow, ModelError
from evalplatform.llm.messages import Message
from evalplatform.llm.structured import UnusableReply, ask_structured
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject
from judging.judgments import Judged
from judging.prompts import CONVERSATION_IS_DATA, render_conversation

_SHORTEST_TOOL_RESULT = 200


@dataclass(slots=True)
class Question:
    """Its parts are sent in this order, from what a whole run shares to what one call has, so providers can cache."""

    brief: str
    instructions: str
    messages: Sequence[Message]
    closing: str
    schema: JsonObject
    read: Callable[[Any], Judged]
    hidden_steps: Container[int] = ()


def closed_object(**properties: JsonObject) -> JsonObject:
    """The kind of schema that every provider's strict mode takes."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


async def ask_judge(caller: Caller, judge: Target, question: Question) -> Judged:
    extra = f"\n\nFurther instructions:\n{question.instructions}" if question.instructions.strip() else ""
    system = Message(role="system", content=f"{question.brief}\n\n{CONVERSATION_IS_DATA}{extra}")
    for attempt, messages in enumerate(_ever_shorter(question.messages)):
        conversation = render_conversation(messages, hidden=question.hidden_steps)
        user = Message(role="user", content=f"{conversation}\n\n{question.closing}")
        try:
            judged = await ask_structured(caller, judge, [system, user], question.schema, question.read)
        except ContextOverflow as error:
            overflow = str(error)
            continue
        except UnusableReply as error:
            judged = Judged(status="invalid", error=f"The judge's reply cannot be used: {error}", raw_reply=error.raw)
        except ModelError as error:
            return Judged(status="error", error=str(error))
        judged.shortened = attempt > 0
        return judged
    return Judged(status="error", error=f"The conversation is too long for the judge: {overflow}")


def _ever_shorter(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """The whole conversation, then with its longest tool results cut to a third each time."""
    yield messages
    length = max((len(message.content) for message in messages if message.role == "tool"), default=0)
    while length > _SHORTEST_TOOL_RESULT:
        length = max(length // 3, _SHORTEST_TOOL_RESULT)
        yield [_cut(message, length) for message in messages]


def _cut(message: Message, length: int) -> Message:
    text, half = message.content, length // 2
    if message.role != "tool" or len(text) <= length:
        return message
    note = f"\n[{len(text) - 2 * half} characters that the agent saw are left out here]\n"
    return message.model_copy(update={"content": text[:half] + note + text[-half:]})
