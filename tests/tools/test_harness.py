import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from evalplatform.errors import Refused
from evalplatform.llm.caller import Caller, Meter
from evalplatform.llm.errors import FatalError
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Price
from tests.support.api import spec
from tests.tools.support import TOKEN, all_keys, target
from tools.errors import HarnessFailure
from tools.harness import HarnessConfig, ask_harness

EXAMPLE = Path(__file__).parents[2] / "docs/examples/harness.py"
SAID = [{"role": "assistant", "content": "Hi"}]


@pytest.fixture
def ask(editor, provider, serve):
    def asked(script):
        server = serve(script)
        harness = HarnessConfig.parse({"url": server.url, "auth": {"token": TOKEN}}).freeze(editor.actor.project)
        model = target(editor, "agent", reasoningLevel="low").model_copy(update={"price": Price(input=1, output=2)})
        keys, meter = all_keys(), Meter()

        async def run():
            async with Gateway() as gateway:
                caller = Caller(gateway, keys, meter=meter)
                return await ask_harness(caller, harness, "s1", model, [Message(role="user", content="Hello")])

        return asyncio.run(run()), meter, server.received

    return asked


@pytest.mark.parametrize(
    "usage", [{"inputTokens": 10, "outputTokens": 5}, {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}]
)
def test_a_harness_gets_the_conversation_and_its_usage_is_counted(ask, usage):
    turn, meter, [received] = ask(lambda received: {"messages": SAID, "usage": usage, "done": True})

    messages = [{"role": "user", "content": "Hello"}]
    assert received.body == {"sessionId": "s1", "model": "agent", "reasoningLevel": "low", "messages": messages}
    assert received.headers["Authorization"] == f"Bearer {TOKEN}"
    assert turn == ([Message(role="assistant", content="Hi")], True)
    assert (meter.input_tokens, meter.output_tokens, meter.cost_usd) == (10, 5, pytest.approx(20e-6))


def test_usage_that_is_not_reported_is_unknown_and_an_echoed_token_is_dropped(ask):
    turn, meter, _ = ask(lambda received: {"messages": [{"role": "assistant", "content": TOKEN}]})

    assert (turn.messages[0].content, turn.done, meter.measured, meter.cost_usd) == ("[key]", False, False, None)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"status": 500}, "HTTP 500"),
        ({"status": 400, "text": "No"}, "HTTP 400: No"),
        ({"text": "<html>"}, "cannot be used"),
        ({"text": "{}"}, "messages: Field required"),
        ({"text": '{"messages": [{"role": "robot"}]}'}, "Message 1"),
        ({"text": '{"messages": [{"role": "user", "content": "Hello"}]}'}, "only its new steps"),
        ({"text": '{"messages": [], "usage": {"inputTokens": -1}}'}, "inputTokens"),
    ],
)
def test_a_broken_harness_is_named_and_not_called_again(ask, reply, cause):
    calls = []

    with pytest.raises(HarnessFailure, match=cause):
        ask(lambda received: calls.append(1) or web.Response(**reply))
    assert calls == [1]


def test_a_wrong_token_fails_the_run(ask):
    with pytest.raises(FatalError, match="token"):
        ask(lambda received: web.Response(status=401))


def test_a_stored_config_holds_no_token_and_cannot_run_without_one(project):
    config = HarnessConfig.parse({"url": "https://agent.example", "auth": {"token": TOKEN, "headerName": "X-Key"}})

    assert TOKEN not in f"{config.stored()} {config!r} {config.freeze(project)}"
    with pytest.raises(Refused, match="Give the token"):
        config.without_token().freeze(project)


@pytest.fixture
def example_url():
    with subprocess.Popen([sys.executable, EXAMPLE, "0"], stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()


def test_the_documented_example_pauses_for_the_user_and_finishes(work, editor, provider, model_server, example_url):
    model_server.scripts["user"] = lambda body: "It is 1042."
    check = {"type": "toolCalled", "value": "get_order"}
    case = {"task": "Where is my order?", "scoringItems": [{"text": "Looks it up", "check": check}]}
    dataset = editor.api.create("datasets", {"displayName": "Orders", "cases": [case]})
    agentic = {"harness": {"url": example_url}, "userModelSpec": spec("user")}
    request = {"dataset": {"datasetId": dataset["id"]}, "models": [spec("agent")], "agenticInferenceConfig": agentic}
    evaluation = editor.api.post("evaluations:run", request)["result"]["evaluation_id"]

    work()

    [item] = editor.api.get(f"evaluations/{evaluation}/dataitems")["dataitems"]
    assert [message["content"] or "" for message in item["conversation"]["messages"]] == [
        *("Where is my order?", "What is your order number?", "It is 1042."),
        *("", "shipped", "Order 1042 is shipped."),
    ]
    assert (item["endReason"], item["rubric"]["score"]) == ("answered", 100)
    assert model_server.requests_to("agent") == []
