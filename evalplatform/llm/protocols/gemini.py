"""Gemini's generateContent."""

import base64
import re
from typing import Any
from urllib.parse import quote

from evalplatform.llm.caller import Reply, Usage
from evalplatform.llm.errors import FatalError, ModelError
from evalplatform.llm.failures import Transient
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.protocols import wire
from evalplatform.llm.protocols.wire import Question, Setting, Stop, count, present
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject

_NAME = "gemini"
# Stands in for the signature on a call that Gemini did not make itself.
_NO_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()
_REFUSALS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION")
_STOPS: dict[str, Stop] = {"MAX_TOKENS": "truncated", "CONTINUATION": "truncated"}
_STOPS |= dict.fromkeys(_REFUSALS, "refused")
_BOTCHED = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER")
_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 24_576}
_IGNORES_SAMPLING = re.compile(r"gemini-(3\.[5-9]|[4-9]|helium)")


def url(target: Target) -> str:
    return f"{target.base_url}/models/{quote(_model(target), safe='')}:generateContent"


def models_url(base_url: str) -> str:
    return f"{base_url}/models?pageSize=1000"


def read_models(data: Any) -> list[str]:
    return [
        model["name"].removeprefix("models/")
        for model in data["models"]
        if "generateContent" in model.get("supportedGenerationMethods", ["generateContent"])
    ]


def headers(base_url: str, key: str) -> dict[str, str]:
    return {"x-goog-api-key": key} if key else {}


def unsupported(target: Target) -> list[Setting]:
    name, level = _model(target), target.inference_config.reasoning_level
    dropped: list[Setting] = ["inference_temperature"] if _IGNORES_SAMPLING.match(name) else []
    refused = level == "none" and "-pro" in name if _takes_budget(name) else level in ("none", "max")
    return [*dropped, "reasoning_level"] if refused else dropped


def _model(target: Target) -> str:
    return target.api_model_name.removeprefix("models/")


def _takes_budget(name: str) -> bool:
    return name.startswith("gemini-2.5")


def write(question: Question) -> JsonObject:
    config, system, schema = question.config, question.system_prompt(), question.enforced_schema
    called: dict[str | None, str] = {}

    def parts(message: Message) -> list[JsonObject]:
        called.update((call.id, call.name) for call in message.tool_calls)
        return [_result(message, called.get(message.tool_call_id, ""))] if message.role == "tool" else _said(message)

    declarations = [wire.declaration(tool, "parametersJsonSchema") for tool in question.tools]
    return present(
        systemInstruction=system and {"parts": [{"text": system}]},
        contents=[
            {"role": "model" if role == "assistant" else role, "parts": turn}
            for role, turn in wire.alternating_turns(question.messages, parts)
        ],
        tools=declarations and [{"functionDeclarations": declarations}],
        generationConfig=present(
            temperature=config.inference_temperature,
            maxOutputTokens=config.max_new_tokens,
            thinkingConfig=_thinking(_model(question.target), config.reasoning_level),
            responseMimeType="application/json" if question.json_mode else None,
            responseJsonSchema=schema,
        ),
    )


def _thinking(name: str, level: str | None) -> JsonObject | None:
    if level is None:
        return None
    return {"thinkingBudget": _BUDGETS[level]} if _takes_budget(name) else {"thinkingLevel": level.upper()}


def _said(message: Message) -> list[JsonObject]:
    if kept := wire.kept_state(message, _NAME):
        return kept
    calls: list[JsonObject] = [
        {"functionCall": {**_id(call.id), "name": call.name, "args": wire.arguments_object(call)}}
        for call in message.tool_calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = _NO_SIGNATURE
    return [{"text": message.content}, *calls] if message.content else calls


def _result(message: Message, name: str) -> JsonObject:
    response = {"error" if message.is_error else "output": message.content}
    return {"functionResponse": {**_id(message.tool_call_id), "name": name, "response": response}}


def _id(call_id: str | None) -> JsonObject:
    """A call that came without an id is answered without one."""
    return {"id": call_id} if call_id and not call_id.startswith(wire.OWN_ID_PREFIX) else {}


def read(data: Any) -> Reply:
    usage = _usage(data.get("usageMetadata"))
    if not data.get("candidates") and data["promptFeedback"]["blockReason"]:
        return Reply(Message(role="assistant"), "refused", usage)
    candidate = data["candidates"][0]
    reason = candidate.get("finishReason")
    if reason in _BOTCHED:
        raise Transient(f"The model gave no usable reply ({reason}).")
    if reason == "MISSING_THOUGHT_SIGNATURE":
        raise ModelError("Gemini rejected the conversation because a thought signature is missing.")
    if reason == "PUP_LIMITED_DISABLED":
        raise FatalError("Google has limited this account under its usage policy.")
    parts = (candidate.get("content") or {}).get("parts") or []
    message = Message(
        role="assistant",
        content="".join(part.get("text", "") for part in parts if not part.get("thought")),
        tool_calls=tuple(_call(part["functionCall"]) for part in parts if "functionCall" in part),
        raw={_NAME: parts} if any("thoughtSignature" in part for part in parts) else None,
    )
    return Reply(message, _STOPS.get(reason, "done"), usage)


def _call(call: JsonObject) -> ToolCall:
    return wire.tool_call(call.get("id"), call["name"], call.get("args", {}))


def _usage(usage: Any) -> Usage | None:
    tokens = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
    output = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
    return Usage(tokens, output, count(usage, "cachedContentTokenCount")) if tokens else None
