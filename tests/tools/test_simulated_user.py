import asyncio

import pytest
from aiohttp import web

from evalplatform.llm.caller import Caller
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import Message
from tests.tools.support import call, target
from tools.errors import SimulatorFailure
from tools.simulated_user import SimulatedUser

CONVERSATION = [
    Message(role="system", content="HIDDEN policy"),
    Message(role="user", content="Where is {order}?"),
    Message(role="assistant", content="Let me look.", tool_calls=(call("HIDDEN_tool", {"id": "HIDDEN"}),)),
    Message(role="tool", content="HIDDEN result", tool_call_id="call_1"),
    Message(role="assistant", content="It has shipped."),
]


@pytest.fixture
def reply(editor, provider, model_server):
    def replied(*replies, messages=CONVERSATION):
        script, model = iter(replies), target(editor, "user")
        model_server.scripts["user"] = lambda body: next(script)

        async def ask():
            async with Gateway() as gateway:
                return await SimulatedUser(Caller(gateway, {}), model, "You are {Ada}.").reply(messages)

        return asyncio.run(ask())

    return replied


def test_it_sees_what_a_person_would_with_the_roles_swapped(reply, model_server):
    assert reply("When?") == ("When?", False)

    [body] = model_server.requests_to("user")
    assert "HIDDEN" not in str(body) and "You are {Ada}." in body["messages"][0]["content"]
    assert body["messages"][2:] == [
        {"role": "assistant", "content": "Where is {order}?"},
        {"role": "user", "content": "Let me look.\n\nIt has shipped."},
    ]


def test_it_is_told_when_the_agent_said_nothing(reply, model_server):
    reply("Hello?", messages=[CONVERSATION[1], Message(role="assistant")])

    assert [turn["role"] for turn in model_server.received[0].body["messages"][1:]] == ["user", "assistant", "user"]


@pytest.mark.parametrize(("said", "text"), [("Thanks! [[END]]", "Thanks!"), ("[[END]]\n", "")])
def test_words_sent_with_the_end_marker_are_kept(reply, said, text):
    assert reply(said) == (text, True)


def test_an_empty_reply_is_retried_and_then_the_simulators_fault(reply):
    assert reply("", " \n", "Hello").text == "Hello"
    with pytest.raises(SimulatorFailure, match="returned nothing"):
        reply("", "", "")


def test_a_failing_user_model_is_the_simulators_fault(reply):
    with pytest.raises(SimulatorFailure, match="user model failed"):
        reply(web.json_response({"error": {"message": "Bad request"}}, status=400))
