import asyncio
import json
import socket
import threading
import time
from collections import Counter

import pytest
import uvicorn
from django.urls import reverse
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

from evalplatform.llm.errors import FatalError
from tests.support.api import spec
from tests.support.runs import results_of, start
from tests.support.servers import Call
from tests.tools.support import TOKEN, Talk, call, closed_port, make_tool
from tools import live
from tools.errors import ToolFailure
from tools.models import Tool


class Shop:
    """A real MCP server. `intercept(method)` may answer a request in its place."""

    def __init__(self, **options):
        self.requests, self.intercept, counts = [], lambda method: None, Counter()
        server = MCPServer("shop", log_level="CRITICAL")

        @server.tool(name="cart.add", title="Add to cart")
        def add(item: str, ctx: Context) -> dict:
            """Adds an item."""
            session = ctx.request_context.request.headers["x-session-id"]
            counts[session] += 1
            return {"item": item, "inCart": counts[session]}

        @server.tool()
        async def tool(ctx: Context, size: int = 0, seconds: float = 0, refuse: bool = False) -> str:
            await asyncio.sleep(seconds)
            echo = ctx.request_context.request.headers.get("authorization", "")
            if refuse:
                raise ToolError(f"Out of stock {echo}")
            return echo + "x" * size

        self.app = server.streamable_http_app(**options)
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        config = uvicorn.Config(self, log_config=None, interface="asgi3", timeout_graceful_shutdown=0, ws="none")
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=[[listener]], daemon=True)
        self.thread.start()
        while not self.server.started:
            time.sleep(0.01)

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        body = b"".join(part.get("body", b"") for part in unread)
        method = json.loads(body).get("method") if body else scope["method"]
        self.requests.append((method, dict(scope["headers"]).get(b"mcp-session-id")))

        async def replay():
            return unread.pop(0) if unread else await receive()

        return await (self.intercept(method) or self.app)(scope, replay, send)

    def sessions_of(self, method):
        return [session for name, session in self.requests if name == method]

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture(scope="module")
def servers():
    started = {"events": Shop(), "json": Shop(json_response=True)}
    yield started
    for shop in started.values():
        shop.stop()


@pytest.fixture
def shop(servers, request):
    shop = servers[getattr(request, "param", "events")]
    shop.requests, shop.intercept = [], lambda method: None
    return shop


both_reply_styles = pytest.mark.parametrize("shop", ["events", "json"], indirect=True)


@pytest.fixture
def talk(editor, shop):
    def begin(**config):
        return Talk(make_tool(editor, {"type": "mcp", "serverUrl": shop.url, "auth": {"token": TOKEN}, **config}))

    return begin


def on_calls(*statuses):
    replies = iter(statuses)
    return lambda method: method == "tools/call" and (status := next(replies, 0)) and Response("No", status)


@both_reply_styles
def test_imported_tools_share_one_session_per_conversation(editor, shop):
    request = {"serverUrl": shop.url, "auth": {"token": TOKEN}}
    add, _ = editor.api.post("tools:importMcp", request)["tools"]
    assert (add["toolName"], add["displayName"], add["description"]) == ("cart_add", "Add to cart", "Adds an item.")
    assert editor.api.post("tools:importMcp", request) == {"tools": [], "skipped": ["cart_add", "tool"]}
    shop.requests.clear()
    hat = call("cart_add", {"item": "hat"})

    first = Talk(*Tool.objects.all(), session_id="one").play(hat, call(), hat)
    [second] = Talk(*Tool.objects.all(), session_id="two").play(hat)

    assert [json.loads(result.content)["inCart"] for result in (first[0], first[2], second)] == [1, 2, 1]
    assert first[1].content == "Bearer [key]"
    one, *rest, two = shop.sessions_of("tools/call")
    assert rest == [one, one] and one != two
    assert shop.sessions_of("DELETE") == [one, two]


def test_a_run_gives_each_conversation_its_own_session_over_all_its_turns(work, editor, provider, model_server, shop):
    def agent(body):
        return Call("cart_add", {"item": "hat"}) if body["messages"][-1]["role"] == "user" else "Added."

    model_server.scripts = {"agent": agent, "user": lambda body: "Another. [[END]]"}
    add, _ = editor.api.post("tools:importMcp", {"serverUrl": shop.url})["tools"]
    chosen = [{"toolImplementationId": add["defaultImplementationId"]}]
    agentic = {"toolImplementations": chosen, "userModelSpec": spec("user")}
    run = start(editor.actor, "A hat.", "One hat.", trials=2, parallelRuns=4, agenticInferenceConfig=agentic)
    shop.requests.clear()

    work()

    for result in results_of(run):
        counts = [json.loads(step.content)["inCart"] for step in result.conversation() if step.role == "tool"]
        assert (result.end_reason, counts) == ("user_ended", [1, 2])
    assert Counter(shop.sessions_of("tools/call")) == dict.fromkeys(shop.sessions_of("DELETE"), 2)
    assert len(shop.sessions_of("DELETE")) == 4


def test_the_tools_own_error_goes_back_to_the_model(talk):
    result = talk().ask(refuse=True)

    assert result.is_error and result.content.endswith("Out of stock Bearer [key]")


def test_a_session_that_the_server_dropped_is_not_replaced(talk, shop):
    shop.intercept = on_calls(0, 404)

    with pytest.raises(ToolFailure, match="session was lost"):
        talk(idempotent=True).play(call(), call())
    assert len(shop.sessions_of("initialize")) == 1


def test_a_session_does_not_survive_a_worker_restart(talk, shop):
    conversation = talk(idempotent=True)
    conversation.ask()

    with pytest.raises(ToolFailure, match="lost when the worker restarted"):
        conversation.ask()
    assert len(shop.sessions_of("initialize")) == 1
    assert not conversation.toolbox.session("s", {}, caller=None).may_repeat(call())


def test_only_what_is_safe_is_sent_again(talk, shop):
    shop.intercept = on_calls(429, 503)
    with pytest.raises(ToolFailure, match="HTTP 503"):
        talk().ask()
    assert len(shop.sessions_of("tools/call")) == 2

    shop.intercept = on_calls(503)
    assert not talk(idempotent=True).ask().is_error


def test_a_redirect_is_not_followed(talk, shop):
    shop.intercept = lambda method: Response(status_code=307, headers={"Location": "/mcp/other"})

    with pytest.raises(ToolFailure, match="HTTP 307"):
        talk().ask()
    assert len(shop.requests) == 1


def test_a_server_without_the_handshake_is_reached_all_the_same(talk, shop):
    shop.intercept = lambda method: method == "initialize" and Response("Unsupported protocol version", 400)

    assert talk().ask(size=1).content == "Bearer [key]x"


@both_reply_styles
def test_a_slow_or_oversized_reply_is_a_failure(talk):
    with pytest.raises(ToolFailure, match="at most 1 MiB"):
        talk().ask(size=2**20)

    async def slow(conversation):
        async with conversation.session() as session:
            await session.execute(call(), "1", [])
            conversation.toolbox.ready["tool"].answerer.config.timeout_seconds = 0.1
            await session.execute(call(arguments={"seconds": 1}), "2", [])

    with pytest.raises(ToolFailure, match=r"did not answer within 0\.1 s"):
        asyncio.run(slow(talk()))


def test_stopping_in_mid_call_leaves_nothing_running(talk, shop):
    async def stop(conversation):
        async def play():
            async with conversation.session() as session:
                await session.execute(call(arguments={"seconds": 30}), "1", [])

        task = asyncio.create_task(play())
        while not shop.sessions_of("tools/call"):
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), len(asyncio.all_tasks())

    assert asyncio.run(stop(talk())) == (True, 1)


def test_a_wrong_token_or_a_refused_address_fails_the_run(talk, shop, settings):
    shop.intercept = lambda method: Response(status_code=401)
    with pytest.raises(FatalError, match="token"):
        talk().ask()

    settings.ALLOWED_PRIVATE_HOSTS = []
    with pytest.raises(FatalError, match="private or local address"):
        talk().ask()
    assert len(shop.requests) == 1


def test_a_server_that_is_down_is_retried_and_named(talk):
    with closed_port() as url, pytest.raises(ToolFailure, match="could not be reached"):
        (conversation := talk(serverUrl=url)).ask()

    assert conversation.watch.calls == live.ATTEMPTS


def test_the_admin_imports_a_servers_tools_and_keeps_its_token(editor, shop):
    page = editor.client.post(
        reverse("admin:tools_tool_import_mcp"), {"server_url": shop.url, "token": TOKEN}, follow=True
    )

    assert "Imported 2 tools" in page.text and "cart_add" in page.text
    assert Talk(*Tool.objects.all()).ask().content == "Bearer [key]"


def test_importing_from_something_else_is_refused(editor, serve):
    error = editor.api.post("tools:importMcp", {"serverUrl": serve(lambda received: "hello").url}, 400)["error"]

    assert "MCP" in error["message"] and not Tool.objects.exists()
