"""A conversation's steps, in one shape for every protocol."""

from typing import Annotated, Any, Literal, Self

from pydantic import StringConstraints

from evalplatform import jsontext
from evalplatform.schemas import JsonSchema
from evalplatform.values import JsonObject, Value

TOOL_NAME = r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$"
ToolName = Annotated[str, StringConstraints(pattern=TOOL_NAME)]


class ToolCall(Value):
    id: str
    name: str
    arguments: str  # the model's own text, kept even when it is not JSON

    @classmethod
    def of(cls, call_id: str, name: str, arguments: Any) -> Self:
        """`arguments` may be text, a JSON value or missing."""
        text = arguments if isinstance(arguments, str) else "" if arguments is None else jsontext.readable(arguments)
        return cls(id=call_id, name=name, arguments=text)

    def parsed_arguments(self) -> JsonObject:
        """Raises ValueError unless the arguments are a JSON object. No text at all means no arguments."""
        arguments = jsontext.loads(self.arguments.strip() or "{}")
        if not isinstance(arguments, dict):
            raise ValueError("the arguments must be a JSON object")
        return arguments


class Message(Value):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    is_error: bool = False  # on a tool result: the tool refused, or was not run
    raw: Any = None  # what the provider needs back verbatim, such as reasoning state

    def as_openai(self) -> JsonObject:
        written: JsonObject = {"role": self.role, "content": self.content}
        if self.tool_calls:
            written["content"] = self.content or None
            written["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.tool_calls
            ]
        if self.role == "tool":
            written["tool_call_id"] = self.tool_call_id or ""
        return written


class ToolDefinition(Value):
    name: ToolName
    description: str = ""
    parameters: JsonSchema
