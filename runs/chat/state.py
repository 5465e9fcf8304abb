"""What a chat carries from one turn to the next, besides its messages."""

import uuid
from collections.abc import Sequence

from pydantic import Field

from evalplatform.agents.config import FrozenTool
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.targets import ModelSpec
from evalplatform.llm.transcripts import pair_calls
from evalplatform.values import JsonObject, Value


class ChatState(Value):
    model: ModelSpec
    session_id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    tool_state: JsonObject = Field(default_factory=dict)


def open_calls(steps: Sequence[Message]) -> list[ToolCall]:
    return [pair.call for pair in pair_calls(steps) if pair.result is None]


def question_for_user(steps: Sequence[Message], tools: Sequence[FrozenTool]) -> ToolCall | None:
    """The next call, if its tool is interactive. A run's simulated user would answer it; here the person does."""
    interactive = {tool.definition.name for tool in tools_of_kind(tools, "interactive")}
    calls = open_calls(steps) if interactive else []
    return calls[0] if calls and calls[0].name in interactive else None


def is_users_turn(steps: Sequence[Message], tools: Sequence[FrozenTool]) -> bool:
    return (steps[-1].role == "assistant" and not steps[-1].tool_calls) or bool(question_for_user(steps, tools))


def tools_of_kind(tools: Sequence[FrozenTool], kind: str) -> list[FrozenTool]:
    return [tool for tool in tools if tool.implementation and tool.implementation.kind == kind]
