"""What the protocols share."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from evalplatform import jsontext
from evalplatform.llm.caller import Reply
from evalplatform.llm.messages import Message, ToolCall, ToolDefinition
from evalplatform.llm.targets import InferenceConfig, Target
from evalplatform.llm.vendors import vendor_of
from evalplatform.values import JsonObject

Stop = Literal["done", "truncated", "refused"]
Setting = Literal["reasoning_level", "inference_temperature"]
Quirk = Literal["no_json_schema", "no_json_mode", "max_completion_tokens"]

OWN_ID_PREFIX = "local_"
_PORTABLE_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "description", "title"}


@dataclass(slots=True)
class Question:
    target: Target
    config: InferenceConfig  # the target's, less the settings that its model cannot take
    messages: Sequence[Message]
    tools: Sequence[ToolDefinition]
    schema: JsonObject | None
    quirks: frozenset[Quirk] = frozenset()  # learned from this server's earlier rejections

    @property
    def enforced_schema(self) -> JsonObject | None:
        """The schema, if the server can be asked to enforce it."""
        return self.schema if self.json_mode and "no_json_schema" not in self.quirks else None

    @property
    def json_mode(self) -> bool:
        """Whether the server can at least be asked for a JSON object of any shape."""
        return bool(self.schema and self.schema.get("type") == "object" and "no_json_mode" not in self.quirks)

    def system_prompt(self) -> str:
        """Many chat templates allow one system message, at the start."""
        parts = [message.content for message in self.messages if message.role == "system" and message.content]
        if self.schema is not None and not self._schema_reaches_model():
            parts.append(f"Reply with JSON alone, fitting this JSON Schema:\n{jsontext.readable(self.schema)}")
        return "\n\n".join(parts)

    def _schema_reaches_model(self) -> bool:
        # Other servers ignore a schema, or constrain decoding without showing it to the model.
        own_api = vendor_of(self.target.base_url) in ("openai", "azure", "anthropic", "google")
        return own_api and is_portable(self.enforced_schema)


class Wire(Protocol):
    def url(self, target: Target) -> str: ...

    def headers(self, base_url: str, key: str) -> dict[str, str]: ...

    def unsupported(self, target: Target) -> list[Setting]:
        """The settings that this model would reject or ignore."""

    def write(self, question: Question) -> JsonObject: ...

    def read(self, data: Any) -> Reply:
        """Raises ModelError for a failure that the reply reports."""

    def models_url(self, base_url: str) -> str: ...

    def read_models(self, data: Any) -> list[str]: ...


def is_portable(schema: Any) -> bool:
    """Whether every provider can enforce a schema strictly: closed objects, all required, no bounds."""
    if not (isinstance(schema, dict) and "type" in schema and schema.keys() <= _PORTABLE_KEYWORDS):
        return False
    if "array" in schema["type"]:
        return is_portable(schema.get("items"))
    if "object" not in schema["type"]:
        return True
    properties = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == properties.keys()
    return closed and all(map(is_portable, properties.values()))


def present(**fields: Any) -> JsonObject:
    """Providers reject nulls and empty lists where they accept an absent field."""
    return {name: value for name, value in fields.items() if value or value == 0}


def declaration(tool: ToolDefinition, schema_field: str) -> JsonObject:
    # Providers insist on an object with properties, even for a tool that takes nothing.
    schema = {**tool.parameters, "type": "object", "properties": tool.parameters.get("properties", {})}
    return {**present(name=tool.name, description=tool.description), schema_field: schema}


def alternating_turns(
    messages: Sequence[Message], parts_of: Callable[[Message], list[JsonObject]]
) -> list[tuple[str, list[JsonObject]]]:
    """User and assistant turns, none of them empty. Tool results are the user's, all in one turn."""
    turns: list[tuple[str, list[JsonObject]]] = []
    for message in messages:
        if message.role != "system" and (parts := parts_of(message)):
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1][0] != role:
                turns.append((role, []))
            turns[-1][1].extend(parts)
    return turns


def tool_call(call_id: Any, name: str, arguments: Any) -> ToolCall:
    return ToolCall.of(str(call_id or OWN_ID_PREFIX + secrets.token_hex(8)), name, arguments)


def arguments_object(call: ToolCall) -> JsonObject:
    """For protocols that cannot carry broken arguments. The tool's result tells the model what was wrong."""
    try:
        return call.parsed_arguments()
    except ValueError:
        return {}


def arguments_text(call: ToolCall) -> str:
    """vLLM and llama.cpp parse earlier arguments, and would fail the whole conversation over broken ones."""
    return call.arguments if arguments_object(call) else "{}"


def kept_state(message: Message, protocol: str) -> Any:
    """Reasoning state goes back only over the protocol that it came by."""
    return message.raw.get(protocol) if isinstance(message.raw, dict) else None


def count(usage: Any, *path: str) -> int:
    """A token count, or 0 where the provider leaves it out."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, (int, float)) and 0 < usage < 2**31 else 0
