import json

import pytest
from aiohttp import web

from runs.models import Judgment
from tests.support.api import spec
from tests.support.runs import results_of, start
from tests.support.servers import Call, completion

pytestmark = pytest.mark.usefixtures("provider")


@pytest.fixture
def tool(editor):
    """`tool(config)` gives the agentic settings for one tool, named look_up, with that implementation."""

    def create(config=None):
        parameters = {"type": "object", "properties": {"a": {"type": "integer"}}}
        tool = editor.api.create("tools", {"displayName": "Look up", "toolName": "look_up", "parameters": parameters})
        body = {"displayName": "Mock", "config": config or {"type": "lookup", "rows": [], "default": "shipped"}}
        implementation = editor.api.create(f"tools/{tool['id']}/implementations", body)
        return {"toolImplementations": [{"toolImplementationId": implementation["id"]}]}

    return create


def calling(*calls):
    return lambda body: list(calls) if body["messages"][-1]["role"] == "user" else "Goodbye"


def roles(result):
    return " ".join(message.role for message in result.conversation())


def test_the_conversation_ends_at_max_user_turns_counting_the_first(editor, model_server, tool, work):
    model_server.scripts = {"agent": lambda body: "Goodbye", "user": lambda body: "Goodbye"}
    agentic = tool() | {"userModelSpec": spec("user"), "maxUserTurns": 3}
    run = start(editor.actor, "Goodbye", agenticInferenceConfig=agentic)
    work()

    [result] = results_of(run)
    assert (result.end_reason, result.user_turns) == ("max_user_turns", 3)
    assert roles(result) == "user assistant user assistant user assistant"


@pytest.mark.parametrize(("last_words", "steps"), [("[[END]]", 2), ("Thanks! [[END]]", 4)])
def test_words_sent_with_the_end_marker_are_answered(editor, model_server, tool, work, last_words, steps):
    model_server.scripts["user"] = lambda body: last_words
    run = start(editor.actor, "Hi", agenticInferenceConfig=tool() | {"userModelSpec": spec("user")})
    work()

    [result] = results_of(run)
    assert (result.end_reason, len(result.conversation())) == ("user_ended", steps)


def test_a_silent_simulated_user_is_not_the_agents_fault(editor, model_server, tool, work):
    model_server.scripts["user"] = lambda body: ""
    run = start(editor.actor, "Hi", agenticInferenceConfig=tool() | {"userModelSpec": spec("user")})
    work()

    assert [(result.status, result.end_reason) for result in results_of(run)] == [("failed", "simulator_error")]
    assert len(model_server.requests_to("user")) > 1
    assert not Judgment.objects.exists()


def test_without_tools_the_user_takes_no_turns_unless_asked_to(editor, work):
    agentic = {"userModelSpec": spec("user"), "maxUserTurns": 2}
    silent = start(editor.actor, "Hi", agenticInferenceConfig=agentic)
    talking = start(editor.actor, "Hi", agenticInferenceConfig=agentic | {"simulateUserWithoutTools": True})
    work()

    assert [results_of(run)[0].user_turns for run in (silent, talking)] == [1, 2]
    assert "takes no turns" in silent.warnings[0]
    assert talking.warnings == []


def test_a_looping_agent_is_judged_as_it_stands(editor, model_server, tool, work):
    model_server.scripts["agent"] = lambda body: Call("look_up", {})
    run = start(editor.actor, "Hi", agenticInferenceConfig=tool() | {"maxSteps": 3})
    work()

    [result] = results_of(run)
    assert (result.status, result.end_reason, result.tool_calls) == ("completed", "step_limit", 3)
    assert Judgment.objects.get().status == "valid"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion(Call("look_up", '{"a":'), "length"), "truncated"),
        (completion("No.", "content_filter"), "refused"),
        ({"error": {"code": "context_length_exceeded", "message": "Too long"}}, "context_overflow"),
    ],
)
def test_a_reply_that_stops_short_is_still_judged(editor, model_server, tool, work, reply, reason):
    model_server.scripts["agent"] = lambda body: web.json_response(reply, status=400 if "error" in reply else 200)
    run = start(editor.actor, "Hi", agenticInferenceConfig=tool())
    work()

    [result] = results_of(run)
    assert (result.status, result.end_reason, Judgment.objects.count()) == ("completed", reason, 1)
    assert "tool" not in roles(result)


def test_only_well_formed_calls_reach_a_live_tool(editor, model_server, tool, serve, work):
    endpoint = serve(lambda received: "ok")
    calls = [Call("look_up", ""), Call("look_up", '{"a":1'), Call("look_up", {"a": "x"}), Call("other", {})]
    model_server.scripts["agent"] = calling(*calls, Call("look_up", {"a": 1}))
    run = start(editor.actor, "Hi", agenticInferenceConfig=tool({"type": "endpoint", "endpointUrl": endpoint.url}))
    work()

    _, asked, *answers, _ = results_of(run)[0].conversation()
    assert [received.body for received in endpoint.received] == [{}, {"a": 1}]
    assert len({received.headers["X-Call-Id"] for received in endpoint.received}) == 2
    assert [answer.is_error for answer in answers] == [False, True, True, True, False]
    assert asked.tool_calls[1].arguments == '{"a":1'
    assert run.parallel_runs == 1


@pytest.mark.both_databases
def test_nul_and_lone_surrogates_from_a_tool_are_stored_and_shown(editor, model_server, tool, serve, work):
    endpoint = serve(lambda received: web.Response(body=rb'{"k\u0000": "a\u0000b"}', content_type="application/json"))
    model_server.scripts["agent"] = lambda body: Call("look_up", {}) if len(body["messages"]) == 1 else "a\0b\ud800"
    run = start(editor.actor, "Hi\0", agenticInferenceConfig=tool({"type": "endpoint", "endpointUrl": endpoint.url}))
    work()

    [result] = results_of(run)
    assert json.loads(result.conversation()[2].content) == {"k\0": "a\0b"}
    assert result.conversation()[3].content == "a\0b\ufffd"
    assert [editor.client.get(page.get_absolute_url()).status_code for page in (run, result)] == [200, 200]
    assert editor.api.get(f"evaluations/{run.pk}/dataitems")["dataitems"][0]["rubric"]["score"] == 100


def test_a_harness_pauses_for_the_simulated_user(editor, model_server, serve, work):
    def harness(received):
        said = [{"role": "assistant", "content": f"Heard {received.body['messages'][-1]['content']}"}]
        return {"messages": said, "done": len(received.body["messages"]) > 1}

    server = serve(harness)
    model_server.scripts["user"] = lambda body: "More"
    agentic = {"harness": {"url": server.url, "auth": {"type": "apiKey", "token": "CANARY"}}}
    run = start(editor.actor, "Hi", agenticInferenceConfig=agentic | {"userModelSpec": spec("user")})
    work()

    [result] = results_of(run)
    assert [message.content for message in result.conversation()] == ["Hi", "Heard Hi", "More", "Heard More"]
    assert (result.end_reason, model_server.requests_to("agent")) == ("answered", [])
    assert "CANARY" in str(server.received[0].headers)
    assert "CANARY" not in json.dumps([run.stored_request, run.stored_snapshot])
