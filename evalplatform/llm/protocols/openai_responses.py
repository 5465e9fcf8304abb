"""OpenAI Responses, without server-side state: every request carries the whole conversation."""

from typing import Any

from evalplatform.llm.caller import Reply, Usage
from evalplatform.llm.failures import Transient
from evalplatform.llm.messages import Message
from evalplatform.llm.protocols import openai_common, wire
from evalplatform.llm.protocols.wire import Question, Stop, count, present
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject

_NAME = "openai-responses"

headers = openai_common.headers
unsupported = openai_common.unsupported
models_url = openai_common.models_url
read_models = openai_common.read_models


def url(target: Target) -> str:
    return f"{target.base_url}/responses"


def write(question: Question) -> JsonObject:
    config, system = question.config, question.system_prompt()
    # A leading message is cached with the prompt, which `instructions` is not on every model.
    items = [{"role": "system", "content": system}] if system else []
    items += [item for message in question.messages if message.role != "system" for item in _items(message)]
    schema = question.enforced_schema
    text = schema and {"type": "json_schema", "name": "reply", "schema": schema, "strict": wire.is_portable(schema)}
    return present(
        model=question.target.api_model_name,
        input=items,
        tools=[
            {"type": "function", **wire.declaration(tool, "parameters"), "strict": False} for tool in question.tools
        ],
        text=present(format=text),
        reasoning=present(effort=config.reasoning_level),
        include=None if config.reasoning_level in (None, "none") else ["reasoning.encrypted_content"],
        temperature=config.inference_temperature,
        max_output_tokens=config.max_new_tokens,
        prompt_cache_key=openai_common.cache_key(question.target, system),
        store=False,
    )


def _items(message: Message) -> list[JsonObject]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    if kept := wire.kept_state(message, _NAME):
        return kept
    said = [{"type": "message", "role": message.role, "content": message.content}] if message.content else []
    return said + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": wire.arguments_text(call)}
        for call in message.tool_calls
    ]


def read(data: Any) -> Reply:
    status, output = data.get("status") or "completed", data["output"]
    if status not in ("completed", "incomplete"):
        raise Transient("The provider did not finish the response.")
    said = [item for item in output if item.get("type") == "message"]
    # Commentary is the model talking to itself on the way to a final answer.
    said = [item for item in said if item.get("phase") == "final_answer"] or said
    texts = ["".join(part.get("text") or part.get("refusal") or "" for part in item["content"]) for item in said]
    calls = tuple(
        wire.tool_call(item["call_id"], item["name"], item.get("arguments"))
        for item in output
        if item.get("type") == "function_call"
    )
    raw = {_NAME: output} if (said or calls) and _holds_state(output) else None
    message = Message(role="assistant", content="\n\n".join(texts), tool_calls=calls, raw=raw)
    return Reply(message, _stop(data, said), _usage(data.get("usage")))


def _holds_state(output: list[JsonObject]) -> bool:
    reasoning = [item for item in output if item.get("type") == "reasoning"]
    if reasoning:
        # A bare reasoning id points at a response that was never stored, and sending it back is an error.
        return all(item.get("encrypted_content") or item.get("content") for item in reasoning)
    return any(item.get("phase") for item in output)


def _stop(data: JsonObject, said: list[JsonObject]) -> Stop:
    reason = (data.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part.get("type") == "refusal" for item in said for part in item["content"]):
        return "refused"
    return "truncated" if data.get("status") == "incomplete" else "done"


def _usage(usage: Any) -> Usage | None:
    if not (tokens := count(usage, "input_tokens")):
        return None
    cached, written = (count(usage, "input_tokens_details", name) for name in ("cached_tokens", "cache_write_tokens"))
    return Usage(tokens, count(usage, "output_tokens"), cached, written)
