"""OpenAI Chat Completions, and the many servers that imitate it."""

from typing import Any

from evalplatform.llm.caller import Reply, Usage
from evalplatform.llm.failures import Transient
from evalplatform.llm.messages import Message
from evalplatform.llm.protocols import openai_common, wire
from evalplatform.llm.protocols.wire import Question, Stop, count, present
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject

_NAME = "openai-chat"
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_STOPS: dict[str, Stop] = {"length": "truncated", "model_length": "truncated", "content_filter": "refused"}

headers = openai_common.headers
unsupported = openai_common.unsupported
models_url = openai_common.models_url
read_models = openai_common.read_models


def url(target: Target) -> str:
    return f"{target.base_url}/chat/completions"


def write(question: Question) -> JsonObject:
    target, config = question.target, question.config
    system = question.system_prompt()
    messages = [{"role": "system", "content": system}] if system else []
    messages += [_replayed(message) for message in question.messages if message.role != "system"]
    # OpenAI's reasoning models reject max_tokens, and most other servers silently ignore its successor.
    successor = openai_common.is_openai(target) or "max_completion_tokens" in question.quirks
    return present(
        model=target.api_model_name,
        messages=messages,
        tools=[{"type": "function", "function": wire.declaration(tool, "parameters")} for tool in question.tools],
        response_format=_response_format(question),
        reasoning_effort=config.reasoning_level,
        temperature=config.inference_temperature,
        prompt_cache_key=openai_common.cache_key(target, system),
        **{"max_completion_tokens" if successor else "max_tokens": config.max_new_tokens},
    )


def read(data: Any) -> Reply:
    choice = data["choices"][0]
    finish = choice.get("finish_reason")
    if finish in ("error", "insufficient_system_resource"):
        raise Transient(f"The provider failed while the model was answering ({finish}).")
    said = choice.get("message") or {} if finish == "content_filter" else choice["message"]
    calls = said.get("tool_calls") or ()
    content = said.get("content") or said.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    state = {name: said[name] for name in _REASONING_FIELDS if said.get(name)}
    if calls and said.get("reasoning_content") == "":
        state["reasoning_content"] = ""  # DeepSeek wants it back on a tool turn, even when empty
    if any(extras := [call.get("extra_content") for call in calls]):
        state["call_extras"] = extras
    message = Message(
        role="assistant",
        content=content,
        tool_calls=tuple(
            wire.tool_call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
            for call in calls
        ),
        raw={_NAME: state} if state else None,
    )
    return Reply(message, "refused" if said.get("refusal") else _STOPS.get(finish, "done"), _usage(data.get("usage")))


def _replayed(message: Message) -> JsonObject:
    written = message.as_openai()
    for call, sent in zip(message.tool_calls, written.get("tool_calls", ()), strict=True):
        sent["function"]["arguments"] = wire.arguments_text(call)
    if state := wire.kept_state(message, _NAME):
        written |= {name: state[name] for name in _REASONING_FIELDS if name in state}
        for sent, extra in zip(written.get("tool_calls", ()), state.get("call_extras", ()), strict=False):
            sent |= present(extra_content=extra)
    return written


def _response_format(question: Question) -> JsonObject | None:
    if schema := question.enforced_schema:
        named = {"name": "reply", "schema": schema, "strict": wire.is_portable(schema)}
        return {"type": "json_schema", "json_schema": named}
    return {"type": "json_object"} if question.json_mode else None


def _usage(usage: Any) -> Usage | None:
    prompt = count(usage, "prompt_tokens")
    # Gemini's imitation counts reasoning only in the total.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt)
    if not prompt:
        return None
    cached = count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    return Usage(prompt, output, cached, count(usage, "prompt_tokens_details", "cache_write_tokens"))
