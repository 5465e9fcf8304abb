import json

import pytest

from evalplatform.llm.caller import Usage
from evalplatform.llm.catalog import dropped_settings
from evalplatform.llm.messages import Message, ToolCall, ToolDefinition
from evalplatform.llm.protocols import PROTOCOLS
from evalplatform.llm.protocols.wire import Question
from tests.llm.calls import HELLO, KEY, ask, error, in_turn, target, with_caller
from tests.llm.sdk_types import check_request
from tests.support.servers import completion

FIND = ToolDefinition(name="find", description="Finds", parameters={"properties": {"id": {"type": "integer"}}})
VERDICT = {
    "type": "object",
    "properties": {"passed": {"type": "boolean"}},
    "required": ["passed"],
    "additionalProperties": False,
}
TASK = '{# {{x}} {"a":1} %s {0}'
CONVERSATION = [
    Message(role="system", content="Be kind."),
    Message(role="user", content=TASK),
    Message(
        role="assistant",
        content="Looking.",
        tool_calls=[ToolCall(id="a", name="find", arguments='{"id":1}'), ToolCall(id="b", name="find", arguments="{")],
    ),
    Message(role="tool", tool_call_id="a"),
    Message(role="tool", tool_call_id="b", content="Not JSON.", is_error=True),
    Message(role="assistant"),
    Message(role="user", content="Well?"),
]
# Only ever given to functions that build a request: nothing is sent to these.
OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com/v1"
ELSEWHERE = "https://models.example/v1"


def chat(message, finish="stop", **fields):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish}], **fields}


def responses(*output, status="completed", **fields):
    return {"status": status, "error": None, "output": list(output), **fields}


def said(*parts, **fields):
    return {
        "type": "message",
        "id": "msg",
        "role": "assistant",
        "status": "completed",
        "content": list(parts),
        **fields,
    }


def text(words):
    return {"type": "output_text", "text": words, "annotations": []}


def claude(*blocks, stop="end_turn", **fields):
    return {"content": list(blocks), "stop_reason": stop, **fields}


def gemini(*parts, finish="STOP", **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}], **fields}


HI = {
    "openai-chat": chat({"content": "Hi"}),
    "openai-responses": responses(said(text("Hi"))),
    "anthropic": claude({"type": "text", "text": "Hi"}),
    "gemini": gemini({"text": "Hmm", "thought": True}, {"text": "Hi"}),
}


def written(model, messages=HELLO, tools=(), schema=None):
    return PROTOCOLS[model.protocol].write(Question(model, model.inference_config, messages, tools, schema))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_requests_fit_the_official_sdk(serve, protocol):
    server = serve(lambda received: HI[protocol])
    tuned = target(server.url, protocol, reasoning_level="high", inference_temperature=0, max_new_tokens=5000)

    reply = ask(target(server.url, protocol))
    ask(tuned, CONVERSATION, tools=[FIND])
    ask(tuned, schema=VERDICT)

    assert (reply.message, reply.stop, reply.usage) == (Message(role="assistant", content="Hi"), "done", None)
    for received in server.received:
        check_request(protocol, received.body)
    sent = json.dumps(server.received[1].body)
    assert all(part in sent for part in (json.dumps(TASK), "Be kind.", "Finds", "Not JSON.", "5000"))
    assert "high" in sent.lower()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_sdk_check_catches_an_unknown_field(protocol):
    body = written(target(OPENAI, protocol), CONVERSATION)
    check_request(protocol, body)
    (body.get("messages") or body.get("input") or body["contents"])[0]["surprise"] = 1

    with pytest.raises((AssertionError, ValueError)):
        check_request(protocol, body)


@pytest.mark.parametrize(
    ("protocol", "path", "header", "value"),
    [
        ("openai-chat", "/chat/completions", "Authorization", f"Bearer {KEY}"),
        ("openai-responses", "/responses", "Authorization", f"Bearer {KEY}"),
        ("anthropic", "/messages", "x-api-key", KEY),
        ("gemini", "/models/agent:generateContent", "x-goog-api-key", KEY),
    ],
)
def test_each_protocol_has_its_path_and_key_header(serve, protocol, path, header, value):
    server = serve(lambda received: HI[protocol])
    ask(target(server.url, protocol))

    assert (server.received[0].path, server.received[0].headers[header]) == (path, value)


CHAT_CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
CHAT_TURN = {
    "role": "assistant",
    "content": None,
    "reasoning_content": "Hmm",
    "reasoning_details": [{"data": "opaque"}],
    "tool_calls": [{**CHAT_CALL, "extra_content": {"google": {"thought_signature": "c2ln"}}}],
}
RESPONSES_TURN = [
    {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "opaque"},
    said(text(""), phase="commentary"),
    {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": '{"id": 7}'},
]
CLAUDE_TURN = [
    {"type": "thinking", "thinking": "", "signature": "c2ln"},
    {"type": "redacted_thinking", "data": "opaque"},
    {"type": "tool_use", "id": "c", "name": "find", "input": {"id": 7}},
]
GEMINI_TURN = [{"functionCall": {"name": "find", "args": {"id": 7}}, "thoughtSignature": "c2ln"}]


@pytest.mark.parametrize(
    ("protocol", "reply", "replayed", "turn"),
    [
        ("openai-chat", chat(CHAT_TURN), lambda body: body["messages"][1], CHAT_TURN),
        ("openai-responses", responses(*RESPONSES_TURN), lambda body: body["input"][1:-1], RESPONSES_TURN),
        ("anthropic", claude(*CLAUDE_TURN), lambda body: body["messages"][1]["content"], CLAUDE_TURN),
        ("gemini", gemini(*GEMINI_TURN), lambda body: body["contents"][1]["parts"], GEMINI_TURN),
    ],
)
def test_reasoning_state_goes_back_verbatim_after_being_stored(serve, protocol, reply, replayed, turn):
    server = serve(in_turn(reply, HI[protocol]))
    model = target(server.url, protocol)

    message = Message.model_validate_json(json.dumps(ask(model, tools=[FIND]).message.stored()))
    [call] = message.tool_calls
    history = [*HELLO, message, Message(role="tool", tool_call_id=call.id, content="Found")]
    ask(model, history, tools=[FIND])

    assert (call.name, call.parsed_arguments()) == ("find", {"id": 7})
    assert replayed(server.received[1].body) == turn
    if protocol != "openai-chat":  # whose reasoning fields belong to servers other than OpenAI's
        check_request(protocol, server.received[1].body)
    for other in PROTOCOLS.keys() - {protocol}:
        check_request(other, written(target(ELSEWHERE, other), history))


def test_gemini_results_carry_the_calls_name_and_no_invented_id():
    message = PROTOCOLS["gemini"].read(gemini(*GEMINI_TURN)).message
    result = Message(role="tool", tool_call_id=message.tool_calls[0].id, content="No", is_error=True)

    parts = written(target(ELSEWHERE, "gemini"), [*HELLO, message, result])["contents"][2]["parts"]

    assert parts == [{"functionResponse": {"name": "find", "response": {"error": "No"}}}]


def test_a_reasoning_item_that_cannot_be_sent_back_is_not_kept():
    reply = responses({"type": "reasoning", "id": "rs", "summary": []}, said(text("Hi")))

    assert PROTOCOLS["openai-responses"].read(reply).message.raw is None


def test_broken_arguments_are_kept_as_text_but_not_sent_back():
    call = {"id": "", "function": {"name": "find", "arguments": '{"a":1'}}
    message = PROTOCOLS["openai-chat"].read(chat({"tool_calls": [call, call]})).message

    assert message.tool_calls[0].arguments == '{"a":1'
    assert len({call.id for call in message.tool_calls}) == 2
    assert written(target(ELSEWHERE), [message])["messages"][0]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_anthropic_gets_all_results_in_one_turn_and_cache_marks():
    body = written(target(ANTHROPIC, "anthropic"), CONVERSATION, [FIND])

    assert [block["type"] for block in body["messages"][2]["content"]] == ["tool_result", "tool_result", "text"]
    assert body["messages"][2]["content"][1]["is_error"] is True
    assert "cache_control" in body["system"][0]
    assert "cache_control" in body["messages"][-1]["content"][-1]
    assert "cache_control" not in json.dumps(written(target(ANTHROPIC, "anthropic"), schema=VERDICT))


DETAILS = {"cached_tokens": 60, "cache_write_tokens": 10}


@pytest.mark.parametrize(
    ("protocol", "usage", "written_to_cache"),
    [
        ("openai-chat", {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": DETAILS}, 10),
        ("openai-chat", {"prompt_tokens": 100, "total_tokens": 120, "prompt_cache_hit_tokens": 60}, 0),
        ("openai-responses", {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": DETAILS}, 10),
        (
            "anthropic",
            {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 20},
            10,
        ),
        (
            "gemini",
            {
                "promptTokenCount": 95,
                "toolUsePromptTokenCount": 5,
                "cachedContentTokenCount": 60,
                "candidatesTokenCount": 5,
                "thoughtsTokenCount": 15,
            },
            0,
        ),
    ],
)
def test_usage_means_the_same_on_every_protocol(protocol, usage, written_to_cache):
    reply = PROTOCOLS[protocol].read({**HI[protocol], "usageMetadata" if protocol == "gemini" else "usage": usage})

    assert reply.usage == Usage(100, 20, 60, written_to_cache)


@pytest.mark.parametrize(
    ("protocol", "reply", "stop"),
    [
        ("openai-chat", chat({"content": "Th"}, "length"), "truncated"),
        ("openai-chat", chat({"content": None, "refusal": "No."}), "refused"),
        ("openai-chat", {"choices": [{"finish_reason": "content_filter"}]}, "refused"),
        ("openai-responses", responses(status="incomplete"), "truncated"),
        (
            "openai-responses",
            responses(status="incomplete", incomplete_details={"reason": "content_filter"}),
            "refused",
        ),
        ("openai-responses", responses(said({"type": "refusal", "refusal": "No."})), "refused"),
        ("anthropic", claude(stop="max_tokens"), "truncated"),
        ("anthropic", claude(stop="refusal"), "refused"),
        ("gemini", {"candidates": [{"finishReason": "MAX_TOKENS"}]}, "truncated"),
        ("gemini", gemini(finish="SAFETY"), "refused"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "refused"),
    ],
)
def test_stop_reasons(protocol, reply, stop):
    assert PROTOCOLS[protocol].read(reply).stop == stop


@pytest.mark.parametrize(
    ("protocol", "failure"),
    [
        ("openai-chat", {"error": {"code": 502, "message": "Upstream failed"}}),
        ("openai-chat", chat({"content": "Half"}, "error")),
        ("openai-chat", {"choices": []}),
        ("openai-responses", responses(status="failed", error={"code": "server_error", "message": "Oops"})),
        ("anthropic", claude(CLAUDE_TURN[2], stop="schema_enforcement_failed")),
        ("gemini", gemini(finish="MALFORMED_FUNCTION_CALL")),
    ],
)
def test_a_failure_inside_a_200_is_retried_and_never_an_answer(serve, protocol, failure):
    server = serve(in_turn(failure, HI[protocol]))

    assert ask(target(server.url, protocol)).message == Message(role="assistant", content="Hi")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_server_that_may_ignore_the_schema_also_reads_it_in_the_prompt(protocol):
    assert json.dumps(written(target(ELSEWHERE, protocol), schema=VERDICT)).count("additionalProperties") == 2
    assert json.dumps(written(target(OPENAI, protocol), schema=VERDICT)).count("additionalProperties") == 1


def test_a_schema_that_cannot_be_enforced_strictly_is_not():
    loose = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}

    assert written(target(OPENAI), schema=loose)["response_format"]["json_schema"]["strict"] is False
    assert "output_config" not in written(target(ANTHROPIC, "anthropic"), schema=loose)
    assert "response_format" not in written(target(OPENAI), schema={"type": "array"})


@pytest.mark.parametrize(
    ("refused", "formats"),
    [
        (["json_schema"], ["json_schema", "json_object", "json_object"]),
        (["json_schema", "json_object"], ["json_schema", "json_object", None, None]),
    ],
)
def test_a_server_that_refuses_a_format_is_asked_more_plainly_from_then_on(serve, refused, formats):
    def kind(received):
        return received.body.get("response_format", {}).get("type")

    refusal = "This response_format type is unavailable now"
    server = serve(lambda received: error(400, message=refusal) if kind(received) in refused else completion("{}"))

    async def twice(caller):
        return [await caller.ask(target(server.url), HELLO, schema=VERDICT) for _ in range(2)]

    assert [reply.message.content for reply in with_caller(twice)] == ["{}", "{}"]
    assert [kind(received) for received in server.received] == formats


def test_the_output_cap_has_the_name_that_the_server_reads(serve):
    refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    proxy = serve(in_turn(error(400, message=refusal, code="unsupported_parameter"), completion("Hi")))
    ask(target(proxy.url, max_new_tokens=9))

    assert [list(received.body)[-1] for received in proxy.received] == ["max_tokens", "max_completion_tokens"]
    assert written(target(OPENAI, max_new_tokens=9))["max_completion_tokens"] == 9


@pytest.mark.parametrize(
    ("protocol", "name", "level", "sent"),
    [
        ("anthropic", "claude-opus-5-6", "max", '"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}'),
        ("anthropic", "claude-opus-4-7", "none", '"thinking": {"type": "disabled"}'),
        ("anthropic", "claude-haiku-4-5-20251001", "low", '"thinking": {"type": "enabled", "budget_tokens": 2048}'),
        ("gemini", "gemini-4-neon", "xhigh", '"thinkingLevel": "XHIGH"'),
        ("gemini", "gemini-2.5-flash", "none", '"thinkingBudget": 0'),
        ("openai-responses", "gpt-6-sol", "max", '"reasoning": {"effort": "max"}'),
    ],
)
def test_reasoning_levels_are_spelled_for_the_model(protocol, name, level, sent):
    model = target(ELSEWHERE, protocol, name, reasoning_level=level)

    assert sent in json.dumps(written(model))
    assert dropped_settings(model) == []
    check_request(protocol, written(model))


@pytest.mark.parametrize(
    ("base_url", "protocol", "name", "level", "dropped"),
    [
        (OPENAI, "openai-responses", "gpt-6-sol", "high", ["temperature"]),
        (OPENAI, "openai-responses", "gpt-6-sol", "none", []),
        (OPENAI, "openai-responses", "gpt-6-astra", "none", ["reasoning", "temperature"]),
        (OPENAI, "openai-chat", "gpt-6-sol", "max", ["reasoning", "temperature"]),
        (OPENAI, "openai-chat", "gpt-4.1", "low", ["reasoning"]),
        (ELSEWHERE, "openai-chat", "gpt-6-sol", "max", []),
        (ANTHROPIC, "anthropic", "claude-fable-5-2", "none", ["temperature", "reasoning"]),
        (ELSEWHERE, "gemini", "gemini-4-neon", "max", ["temperature", "reasoning"]),
    ],
)
def test_a_setting_that_a_model_cannot_take_gives_a_warning(base_url, protocol, name, level, dropped):
    warnings = dropped_settings(target(base_url, protocol, name, reasoning_level=level, inference_temperature=0))

    assert [warning.split("cannot take the ")[1].split()[0] for warning in warnings] == dropped


def test_a_dropped_setting_is_not_sent(serve):
    server = serve(lambda received: HI["anthropic"])
    ask(target(server.url, "anthropic", reasoning_level="minimal", inference_temperature=1))

    assert server.received[0].body.keys() == {"model", "max_tokens", "messages"}
