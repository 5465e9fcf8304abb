"""Anthropic Messages."""

import re
from typing import Any

from evalplatform.llm.caller import Reply, Usage
from evalplatform.llm.failures import Transient
from evalplatform.llm.messages import Message
from evalplatform.llm.protocols import openai_common, wire
from evalplatform.llm.protocols.wire import Question, Setting, Stop, count, present
from evalplatform.llm.targets import Target
from evalplatform.llm.vendors import vendor_of
from evalplatform.values import JsonObject

_NAME = "anthropic"
_VERSION = "2026-10-21"
_DEFAULT_MAX_TOKENS = 16_000  # the protocol requires a cap; this one fits in a request that is not streamed
_CACHED = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
}
_ALWAYS_THINKS = re.compile(r"claude-(fable|mythos|opus-5-[5-9]|sonnet-5-[6-9])")
# Before Claude 4.6, thinking takes a budget of tokens instead of an effort.
_TAKES_BUDGET = re.compile(r"claude-(3|[a-z]+-4(-[0-5])?(-\d{8})?$)")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 4096, "high": 8192, "xhigh": 12_000, "max": 14_000}
_UNSAFE_IN_ID = re.compile(r"[^A-Za-z0-9_-]")

read_models = openai_common.read_models


def url(target: Target) -> str:
    return f"{target.base_url}/messages"


def models_url(base_url: str) -> str:
    return f"{base_url}/models?limit=1000"


def headers(base_url: str, key: str) -> dict[str, str]:
    older_gateway = vendor_of(base_url) != "anthropic"
    credentials = {"Authorization": key and f"Bearer {key}", "x-api-key": key if older_gateway else None}
    return {"anthropic-version": _VERSION, **present(**credentials)}


def unsupported(target: Target) -> list[Setting]:
    name, config = target.api_model_name, target.inference_config
    if config.reasoning_level == "none":
        refused = bool(_ALWAYS_THINKS.match(name))
    elif _TAKES_BUDGET.match(name):
        refused = (config.max_new_tokens or _DEFAULT_MAX_TOKENS) < 2 * _BUDGETS["minimal"]
    else:
        refused = config.reasoning_level == "minimal"
    return ["inference_temperature", "reasoning_level"] if refused else ["inference_temperature"]


def write(question: Question) -> JsonObject:
    name, system, schema = question.target.api_model_name, question.system_prompt(), question.enforced_schema
    max_tokens = question.config.max_new_tokens or _DEFAULT_MAX_TOKENS
    thinking, effort = _thinking(name, question.config.reasoning_level, max_tokens)
    turns = wire.alternating_turns(question.messages, _blocks)
    # Writing to the cache costs extra, so the conversation is cached only when it is likely to go on.
    if turns and turns[-1][0] == "user" and schema is None and (question.tools or len(turns) > 1):
        turns[-1][1][-1] |= _CACHED
    return present(
        model=name,
        max_tokens=max_tokens,
        system=system.strip() and [{"type": "text", "text": system, **_CACHED}],
        messages=[{"role": role, "content": blocks} for role, blocks in turns],
        tools=[wire.declaration(tool, "input_schema") for tool in question.tools],
        thinking=thinking,
        output_config=present(
            effort=effort, format={"type": "json_schema", "schema": schema} if wire.is_portable(schema) else None
        ),
    )


def _thinking(name: str, level: str | None, max_tokens: int) -> tuple[JsonObject | None, str | None]:
    if level is None:
        return None, None
    if level == "none":
        return {"type": "disabled"}, None
    if _TAKES_BUDGET.match(name):
        return {"type": "enabled", "budget_tokens": min(_BUDGETS[level], max_tokens - _BUDGETS["minimal"])}, None
    return {"type": "adaptive"}, level


def _blocks(message: Message) -> list[JsonObject]:
    if message.role == "tool":
        result = present(content=message.content, is_error=message.is_error or None)
        return [{"type": "tool_result", "tool_use_id": _safe_id(message.tool_call_id or ""), **result}]
    if kept := wire.kept_state(message, _NAME):
        return kept
    said: list[JsonObject] = [{"type": "text", "text": message.content}] if message.content.strip() else []
    return said + [
        {"type": "tool_use", "id": _safe_id(call.id), "name": call.name, "input": wire.arguments_object(call)}
        for call in message.tool_calls
    ]


def _safe_id(call_id: str) -> str:
    return _UNSAFE_IN_ID.sub("_", call_id)


def read(data: Any) -> Reply:
    blocks, reason = data["content"], data.get("stop_reason")
    if reason == "schema_enforcement_failed":
        raise Transient("The provider could not make the reply fit its schema.")
    thought = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
    message = Message(
        role="assistant",
        content="".join(block["text"] for block in blocks if block["type"] == "text"),
        tool_calls=tuple(
            wire.tool_call(block["id"], block["name"], block.get("input"))
            for block in blocks
            if block["type"] == "tool_use"
        ),
        raw={_NAME: blocks} if thought else None,
    )
    return Reply(message, _STOPS.get(reason, "done"), _usage(data.get("usage")))


def _usage(usage: Any) -> Usage | None:
    cached, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    tokens = count(usage, "input_tokens") + cached + written
    return Usage(tokens, count(usage, "output_tokens"), cached, written) if tokens else None
