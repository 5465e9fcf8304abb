import asyncio
from datetime import timedelta

import pytest
from aiohttp import web
from django.utils import timezone

from evalplatform.operations.models import Operation
from tests.support.agents import new_agent, new_tool, recorded, start_chat, wait_until
from tests.support.api import spec
from tests.support.runs import start
from tests.support.servers import Call

pytestmark = pytest.mark.usefixtures("provider")


def turn_of(api, chat):
    return api.get(f"operations/{api.get(chat)['operationId']}")


def said(api, chat):
    return [message["content"] for message in api.get(chat)["messages"]]


def calls_then_quotes(body):
    last = body["messages"][-1]
    return Call("look_up", {}) if last["role"] == "user" else f"It says: {last['content']}"


async def never(request):
    await asyncio.sleep(600)


def live_agent(api, server):
    return new_agent(api, toolIds=[new_tool(api, config={"type": "endpoint", "endpointUrl": server.url})])


@pytest.mark.both_databases
def test_a_worker_answers_with_the_agents_prompt_and_tools(editor, model_server, work):
    model_server.scripts["agent"] = calls_then_quotes
    chat = start_chat(editor.api, new_agent(editor.api, toolIds=[new_tool(editor.api)]), "{{x}} %s")
    assert editor.api.get(chat)["running"]
    assert "No worker is running" in turn_of(editor.api, chat)["warnings"][0]
    assert model_server.received == []
    editor.api.post(f"{chat}:send", {"message": "Hello?"}, 409)
    work()

    assert said(editor.api, chat) == ["Be kind.", "{{x}} %s", "", "shipped", "It says: shipped"]
    assert turn_of(editor.api, chat)["result"]["reply"] == "It says: shipped"
    assert not editor.api.get(chat)["running"]


def test_a_chat_keeps_its_version_and_may_change_its_model(editor, model_server, work):
    agent = new_agent(editor.api)
    chat = start_chat(editor.api, agent)
    work()
    editor.api.patch(agent["path"], {"systemPrompt": "Be brief."})
    editor.api.post(f"{chat}:send", {"message": "More", "model": spec("rival")})
    work()

    [request] = model_server.requests_to("rival")
    assert [message["content"] for message in request["messages"]] == ["Be kind.", "Hi", "Done.", "More"]


def test_a_chat_with_a_draft_ends_when_the_draft_changes(editor, model_server, work):
    agent = new_agent(editor.api, toolIds=[new_tool(editor.api)])
    drafts = f"{agent['path']}/drafts"
    draft = editor.api.create(drafts, {"systemPrompt": "Be brief.", "toolDescriptions": {"look_up": "Finds it."}})
    chat = start_chat(editor.api, agent, draftId=draft["id"])
    work()

    [request] = model_server.requests_to("agent")
    assert (request["messages"][0]["content"], request["tools"][0]["function"]["description"]) == (
        "Be brief.",
        "Finds it.",
    )
    editor.api.patch(f"{drafts}/{draft['id']}", {"systemPrompt": "Be rude."})
    assert "edited since" in editor.api.post(f"{chat}:send", {"message": "More"}, 409)["error"]["message"]
    editor.api.delete(f"{drafts}/{draft['id']}")
    assert "discarded" in editor.api.post(f"{chat}:send", {"message": "More"}, 409)["error"]["message"]


def test_a_chat_that_cannot_work_is_refused_before_it_is_stored(editor, provider):
    provider.language_models.filter(model_name="rival").update(supports_tools=False)
    agent = new_agent(editor.api, toolIds=[editor.api.create("tools", {"toolName": "bare"})["id"]])
    for fields, cause in [
        ({"message": " "}, "blank"),
        ({"model": spec("unlisted")}, "unlisted"),
        ({"model": spec("rival")}, "cannot call tools"),
        ({"draftId": agent["productionVersionId"]}, "no draft"),
        ({}, "no implementation of the tool bare"),
    ]:
        body = {"message": "Hi", "model": spec("agent"), **fields}
        assert cause in editor.api.post(f"{agent['path']}:chat", body, 400)["error"]["message"]

    assert editor.api.get("conversations")["conversations"] == []


def test_chats_and_recordings_do_not_mix(editor):
    agent = new_agent(editor.api)
    chat, (recording, _) = start_chat(editor.api, agent), recorded(editor.api, agent)

    editor.api.post(f"{recording}:send", {"message": "More"}, 409)
    editor.api.patch(chat, {"messages": [{"role": "user", "content": "Rewritten"}]}, 400)
    assert editor.api.patch(chat, {"displayName": "Renamed"})["running"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda body: web.json_response({"error": {"message": "Bad request shape."}}, status=400), "Bad request shape"),
        (lambda body: web.json_response({"error": {"message": "Wrong key."}}, status=401), "key"),
        (lambda body: Call("look_up", {}), "20 steps in a row"),
    ],
)
def test_a_failed_turn_says_why_and_the_chat_can_go_on(editor, model_server, work, reply, cause):
    model_server.scripts["agent"] = reply
    chat = start_chat(editor.api, new_agent(editor.api))
    work()
    assert cause in turn_of(editor.api, chat)["error"]
    assert cause in editor.client.get(f"/admin/agents/conversation/{chat.split('/')[1]}/chat/").text

    del model_server.scripts["agent"]
    editor.api.post(f"{chat}:send", {"message": "Again"})
    work()
    assert said(editor.api, chat)[-2:] == ["Again", "Done."]


@pytest.mark.both_databases
def test_a_live_call_cut_off_by_stop_is_never_sent_again(editor, model_server, serve, workers):
    model_server.scripts["agent"], service = calls_then_quotes, serve(never)
    chat = start_chat(editor.api, live_agent(editor.api, service))
    wait_until(lambda: service.in_flight)
    turn = turn_of(editor.api, chat)
    assert turn["progress"] == "Calling look_up"

    assert editor.api.post(f"operations/{turn['id']}:stop")["status"] == "stopped"
    del model_server.scripts["agent"]
    editor.api.post(f"{chat}:send", {"message": "Leave it"})
    wait_until(lambda: not service.in_flight and not editor.api.get(chat)["running"])

    *_, closed, asked, answered = said(editor.api, chat)
    assert ("may or may not have taken effect" in closed, asked, answered) == (True, "Leave it", "Done.")
    assert len(service.received) == 1


def test_trying_again_goes_on_without_repeating_a_call_or_the_message(editor, model_server, serve, work):
    model_server.scripts["agent"], service = calls_then_quotes, serve(lambda request: web.Response(status=500))
    agent = live_agent(editor.api, service)
    assert "with live tools: look_up" in editor.client.get(f"{agent['page']}chat/").text
    chat = start_chat(editor.api, agent)
    work()
    assert "HTTP 500" in turn_of(editor.api, chat)["error"]

    editor.api.post(f"{chat}:retry")
    work()
    assert turn_of(editor.api, chat)["result"]["reply"].startswith("It says: The turn ended before this call")
    assert (len(service.received), said(editor.api, chat).count("Hi")) == (1, 1)
    editor.api.post(f"{chat}:retry", status=409)


def test_a_dead_workers_turn_is_resumed_unless_it_has_live_tools(editor, model_server, serve, work):
    model_server.scripts["agent"], service = calls_then_quotes, serve(lambda request: "shipped")
    agents = new_agent(editor.api, toolIds=[new_tool(editor.api)]), live_agent(editor.api, service)
    chats = [start_chat(editor.api, agent) for agent in agents]
    Operation.objects.update(status="running", attempts=1, lease_expires_at=timezone.now() - timedelta(minutes=1))
    work()

    assert [turn_of(editor.api, chat)["status"] for chat in chats] == ["completed", "failed"]
    assert service.received == []


def test_a_live_tool_sees_one_session_for_a_chat_and_a_new_id_for_each_call(editor, model_server, serve, work):
    model_server.scripts["agent"], service = calls_then_quotes, serve(lambda request: "shipped")
    chat = start_chat(editor.api, live_agent(editor.api, service))
    work()
    editor.api.post(f"{chat}:send", {"message": "And now?"})
    work()

    assert [len({call.headers[name] for call in service.received}) for name in ("X-Session-Id", "X-Call-Id")] == [1, 2]


def test_the_person_answers_an_interactive_tool(editor, model_server, work):
    model_server.scripts["agent"] = calls_then_quotes
    chat = start_chat(editor.api, new_agent(editor.api, toolIds=[new_tool(editor.api, config={"type": "interactive"})]))
    work()
    assert turn_of(editor.api, chat)["result"]["endReason"] == "question"

    editor.api.post(f"{chat}:send", {"message": "The blue one"})
    work()
    assert said(editor.api, chat)[-1] == "It says: The blue one"


def test_a_chat_does_not_wait_behind_an_evaluation(editor, model_server, workers):
    model_server.scripts["agent"] = lambda body: never(body) if body["messages"][-1]["content"] != "Hi" else "Hello."
    run = start(editor.actor, *(f"Task {number}" for number in range(40)))
    wait_until(lambda: model_server.in_flight == 16)
    chat = start_chat(editor.api, new_agent(editor.api))

    wait_until(lambda: said(editor.api, chat)[-1] == "Hello.")
    assert editor.api.get(f"evaluations/{run.pk}")["progress"]["completed"] == 0
    editor.api.post(f"evaluations/{run.pk}:stop")


def test_a_viewer_reads_a_chat_as_text_and_cannot_steer_it(editor, viewer):
    chat = start_chat(editor.api, new_agent(editor.api), "<img src=x>")
    page = f"/admin/agents/conversation/{editor.api.get(chat)['id']}/"
    html = viewer.client.get(f"{page}chat/").text

    assert ("&lt;img src=x&gt;" in html, "<img src=x>" in html) == (True, False)
    assert {viewer.client.post(f"{page}{action}/").status_code for action in ("chat", "stop", "retry")} == {403}
    assert editor.api.get(chat)["running"]


def test_a_chat_deleted_while_it_waits_calls_no_model(editor, model_server, work):
    editor.api.delete(start_chat(editor.api, new_agent(editor.api)))
    work()

    assert (Operation.objects.get().error, model_server.received) == ("The conversation was deleted.", [])
