import asyncio

import pytest
from aiohttp import web

from evalplatform.llm.errors import FatalError
from tests.tools.support import TOKEN, Talk, call, closed_port, make_tool
from tools import live
from tools.errors import ToolFailure


@pytest.fixture
def endpoint(editor, serve):
    def start(script, **config):
        server = serve(script)
        return server, Talk(make_tool(editor, {"type": "endpoint", "endpointUrl": server.url, **config}))

    return start


def test_an_endpoint_gets_the_bare_arguments_with_session_and_call_ids(endpoint):
    server, talk = endpoint(lambda received: {"ok": True}, auth={"token": TOKEN, "headerName": "X-Key"})

    assert talk.json(b="{{x}}", a=1) == {"ok": True}

    [received] = server.received
    assert list(received.body.items()) == [("b", "{{x}}"), ("a", 1)]
    assert received.headers["X-Session-Id"] == received.headers["X-Oumi-Session-Id"] == "session-1"
    assert received.headers["X-Call-Id"] == received.headers["X-Oumi-Call-Id"] == "id-1"
    assert (received.headers["X-Key"], received.headers["Content-Type"]) == (TOKEN, "application/json")
    assert "Authorization" not in received.headers


@pytest.mark.parametrize(
    ("body", "text"),
    [('"Say \\"hi\\""', 'Say "hi"'), ("plain", "plain"), ("", ""), ('{"k\\u0000": NaN}', '{"k\\u0000": null}')],
)
def test_a_2xx_body_is_the_output(endpoint, body, text):
    result = endpoint(lambda received: web.Response(text=body, status=201))[1].ask()

    assert (result.content, result.is_error) == (text, False)


@pytest.mark.parametrize("status", [400, 404, 422])
def test_a_4xx_is_the_tool_refusing(endpoint, status):
    server, talk = endpoint(lambda received: web.Response(text="é" * 300, status=status), idempotent=True)

    result = talk.ask()

    assert (result.content, result.is_error) == (f"Endpoint returned HTTP {status}: {'é' * 200}", True)
    assert len(server.received) == 1


@pytest.mark.parametrize("status", [401, 407])
def test_a_wrong_token_fails_the_run(endpoint, status):
    with pytest.raises(FatalError, match="token"):
        endpoint(lambda received: web.Response(status=status))[1].ask()


async def hang(received):
    await asyncio.sleep(5)


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        *((lambda _, status=status: web.Response(status=status), f"HTTP {status}") for status in (403, 408, 500, 503)),
        (lambda _: web.Response(status=307, headers={"Location": "/elsewhere"}), "HTTP 307"),
        (lambda _: web.Response(body=b"x" * (2**20 + 1)), "1 MiB"),
        (hang, "No reply came within"),
    ],
)
def test_an_unknown_outcome_is_sent_again_only_if_idempotent(endpoint, script, cause, idempotent):
    server, talk = endpoint(script, idempotent=idempotent, timeoutSeconds=0.15 if script is hang else 30)

    with pytest.raises(ToolFailure, match=cause):
        talk.ask()

    assert len(server.received) == talk.watch.calls == (live.ATTEMPTS if idempotent else 1)
    assert {(received.path, received.headers["X-Call-Id"]) for received in server.received} == {("/", "id-1")}
    assert talk.toolbox.session("s", {}, caller=None).may_repeat(call()) is idempotent


def test_a_reply_of_exactly_the_limit_is_whole(endpoint):
    assert len(endpoint(lambda received: web.Response(body=b"x" * 2**20))[1].ask().content) == 2**20


def test_a_429_is_waited_out(endpoint):
    replies = iter([web.Response(status=429, headers={"Retry-After": "0"}), "done"])
    _, talk = endpoint(lambda received: next(replies))

    assert talk.ask().content == "done"
    assert (talk.watch.calls, talk.watch.waits) == (2, 1)


def test_endless_429s_end_in_a_failure(endpoint):
    server, talk = endpoint(lambda received: web.Response(status=429))

    with pytest.raises(ToolFailure, match="HTTP 429"):
        talk.ask()
    assert len(server.received) == live.RATE_LIMITED_ATTEMPTS


def test_a_connection_that_failed_before_sending_is_retried(editor):
    with closed_port() as url:
        talk = Talk(make_tool(editor, {"type": "endpoint", "endpointUrl": url}))
        with pytest.raises(ToolFailure, match="Could not connect"):
            talk.ask()

    assert talk.watch.calls == live.ATTEMPTS


def test_a_private_address_is_refused_unless_allowed(endpoint, settings):
    settings.ALLOWED_PRIVATE_HOSTS = []
    server, talk = endpoint(lambda received: "reached")

    with pytest.raises(FatalError, match="EVALPLATFORM_ALLOWED_PRIVATE_HOSTS"):
        talk.ask()
    assert server.received == []


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@pytest.mark.parametrize("escaped", ["/", "\\/", "\\u002f"])
def test_an_echoed_token_is_never_kept(endpoint, status, escaped):
    def echo(received):
        echoed = received.headers["Authorization"].replace("/", escaped)
        return web.Response(text=f'{{"{"." * 175}": "{echoed}"}}', status=status)

    server, talk = endpoint(echo, auth={"type": "apiKey", "token": TOKEN})
    try:
        text = talk.ask().content
    except (FatalError, ToolFailure) as error:
        text = str(error)

    assert server.received[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert "Bearer [key]" in text and "canary" not in text


def test_a_placeholder_token_takes_no_word_out_of_an_answer(endpoint):
    _, talk = endpoint(lambda received: {"plan": "test"}, auth={"type": "apiKey", "token": "test"})

    assert talk.json() == {"plan": "test"}
