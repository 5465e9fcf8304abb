import asyncio
import gzip
import socket
import time
from contextlib import contextmanager
from email.utils import formatdate

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from evalplatform import limits
from evalplatform.llm import retries, throttle
from evalplatform.llm.caller import Caller, Watch
from evalplatform.llm.errors import ContextOverflow, FatalError, ModelError
from evalplatform.llm.gateway import ATTEMPTS, REFUSALS_IN_SILENCE
from evalplatform.llm.messages import Message
from evalplatform.llm.structured import UnusableReply, ask_structured
from tests.llm.calls import HELLO, KEY, ask, error, in_turn, target, with_caller
from tests.support.servers import completion


class Diary(Watch):
    def __init__(self, group=None):
        self.group, self.calls, self.waited = group, 0, 0

    def before_call(self):
        self.calls += 1

    @contextmanager
    def waiting(self):
        started = time.monotonic()
        yield
        self.waited += time.monotonic() - started


@pytest.mark.parametrize(
    ("status", "fields", "kind", "cause"),
    [
        (401, {"message": "Bad key"}, FatalError, "TEST / agent: The provider refused the API key"),
        (400, {"message": "Bad", "details": [{"reason": "API_KEY_INVALID"}]}, FatalError, "API key"),
        (402, {"message": "Pay"}, FatalError, "quota"),
        (429, {"code": "insufficient_quota"}, FatalError, "quota"),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, FatalError, "quota"),
        (429, {"details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]}, FatalError, "quota"),
        (429, {"message": "Quota exceeded, limit: 0, model: x"}, FatalError, "quota"),
        (400, {"message": "Your credit balance is too low"}, FatalError, "quota"),
        (404, {"code": "model_not_found"}, FatalError, "does not know this model"),
        (400, {"message": "No 'xhigh' here", "code": "unsupported_value"}, FatalError, "xhigh"),
        (400, {"code": "context_length_exceeded"}, ContextOverflow, "too long"),
        (400, {"message": "prompt is too long: 9 > 8"}, ContextOverflow, "too long"),
        (400, {"message": "The input token count (9) exceeds 8"}, ContextOverflow, "too long"),
        (400, {"message": "This model's maximum context length is 8"}, ContextOverflow, "too long"),
        (500, {"type": "exceed_context_size_error"}, ContextOverflow, "too long"),
        (429, {"message": "Request too large for this model"}, ModelError, "larger than"),
        (400, {"message": "Odd message"}, ModelError, "HTTP 400: Odd message"),
    ],
)
def test_errors_that_a_retry_cannot_fix_are_not_retried(serve, status, fields, kind, cause):
    server = serve(lambda received: error(status, **fields))

    with pytest.raises(kind, match=cause) as raised:
        ask(target(server.url))
    assert raised.type is kind
    assert len(server.received) == 1


def test_a_policy_rejection_is_a_refusal(serve):
    server = serve(lambda received: error(400, code="content_filter", message="Filtered"))

    assert ask(target(server.url)).stop == "refused"


@pytest.mark.parametrize(
    "reply",
    [
        lambda: error(401, message=f"Incorrect key {KEY}, also known as {KEY[:9]}*****{KEY[-4:]}"),
        lambda: web.Response(status=500, text="x" * 480 + KEY),
        lambda: web.json_response([{"echo": KEY}]),
        lambda: web.json_response({"error": KEY}),
    ],
)
def test_an_echoed_key_never_reaches_the_error(serve, reply):
    with pytest.raises((ModelError, FatalError), match=r"\[key]") as raised:
        ask(target(serve(lambda received: reply()).url))
    assert "canary" not in str(raised.value)


def test_server_errors_are_retried_a_few_times(serve):
    flaky = serve(in_turn(error(503), error(529), completion("Hi")))
    down = serve(lambda received: error(503, message="Down"))
    adamant = serve(lambda received: error(500, {"x-should-retry": "false"}))

    assert ask(target(flaky.url)).message.content == "Hi"
    for server, attempts in ((down, ATTEMPTS), (adamant, 1)):
        with pytest.raises(ModelError, match="HTTP 50"):
            ask(target(server.url))
        assert len(server.received) == attempts


@pytest.mark.parametrize(
    "limited",
    [
        lambda: error(429, {"Retry-After": "0.2"}),
        lambda: error(429, message="You exceeded your current quota", details=[{"retryDelay": "0.2s"}]),
    ],
)
def test_a_stated_wait_is_honoured_off_the_conversations_clock(serve, limited):
    diary = Diary()

    assert ask(target(serve(in_turn(limited(), completion("Hi"))).url), watch=diary).message.content == "Hi"
    assert diary.calls == 2
    assert diary.waited >= 0.19


def test_endless_429_ends(serve):
    server = serve(lambda received: error(429, message="Slow down"))

    with pytest.raises(ModelError, match=r"Still rate limited.*Slow down"):
        ask(target(server.url))
    assert len(server.received) == REFUSALS_IN_SILENCE


def test_a_queue_behind_a_provider_that_answers_nobody_is_given_up(serve, monkeypatch):
    monkeypatch.setattr(throttle, "SILENCE_SECONDS", 0.1)
    server = serve(lambda received: error(429))

    async def crowd(caller):
        calls = [caller.ask(target(server.url), HELLO) for _ in range(50)]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert all(type(outcome) is ModelError for outcome in with_caller(crowd))
    assert len(server.received) < 50 * REFUSALS_IN_SILENCE


def test_a_small_run_does_not_queue_behind_a_large_one(serve):
    answered = []

    def script(received):
        if len(server.received) <= 40:
            return error(429)
        answered.append(received.body["messages"][0]["content"])
        return completion("Hi")

    server = serve(script)

    async def both(caller):
        def asking(run):
            own = Caller(caller.gateway, caller.keys, Diary(run))
            return own.ask(target(server.url), [Message(role="user", content=run)])

        large = asyncio.gather(*(asking("large") for _ in range(40)))
        while len(answered) < 2:
            await asyncio.sleep(0.005)
        await asking("small")
        await large

    with_caller(both)
    assert len(answered) == 41
    assert answered.index("small") < 30


def test_retry_after_is_read_in_all_its_forms():
    assert retries.pause_before(1, {"Retry-After": "2"}) == 2
    assert retries.pause_before(1, {"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert 30 < retries.pause_before(1, {"Retry-After": formatdate(time.time() + 60, usegmt=True)}) <= 60


@given(st.integers(1, 10**6), st.text() | st.floats().map(str))
def test_a_pause_is_always_bounded(attempt, header):
    assert 0 < retries.pause_before(attempt, {"Retry-After": header}) <= retries.LONGEST_PAUSE_SECONDS


class Unfinished(web.StreamResponse):
    """Promises a body, then drips it forever or hangs up."""

    def __init__(self, drip):
        super().__init__(headers={"Content-Length": "100000"})
        self.drip = drip

    async def prepare(self, request):
        await super().prepare(request)
        await self.write(b'{"choices"')
        while self.drip:
            await asyncio.sleep(0.01)
            await self.write(b" ")
        request.transport.close()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda: asyncio.sleep(60), "No reply came within 0.4 s"),
        (lambda: Unfinished(drip=True), "still arriving after 0.4 s"),
        (lambda: Unfinished(drip=False), "cut off"),
        (lambda: web.Response(text="<html>Sign in</html>"), "an HTML page instead of JSON"),
        (lambda: web.Response(text="<html>Bad gateway</html>", status=502), "HTTP 502: an HTML page"),
        (lambda: web.Response(text=""), "an empty reply"),
        (lambda: web.Response(text="[" * 100 + "]" * 100), "nest at most 64"),
        (lambda: {"hello": "world"}, "does not follow the openai-chat protocol"),
    ],
)
def test_a_misbehaving_provider_gives_a_named_cause(serve, settings, reply, cause):
    settings.MODEL_TIMEOUT_SECONDS = 0.4 if "0.4 s" in cause else 60

    with pytest.raises(ModelError, match=cause):
        ask(target(serve(lambda received: reply()).url))


def test_a_reply_is_limited_by_its_unpacked_size(serve):
    packed = gzip.compress(b" " * (limits.MODEL_REPLY_BYTES + 1), 1)
    server = serve(lambda received: web.Response(body=packed, headers={"Content-Encoding": "gzip"}))

    with pytest.raises(ModelError, match="limit of 16 MiB"):
        ask(target(server.url))
    assert len(server.received) == 1


def test_a_server_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match=r"Could not connect to 127\.0\.0\.1"):
            ask(target(f"http://127.0.0.1:{unheard.getsockname()[1]}"))


@pytest.mark.parametrize(
    ("finish_reason", "cause"),
    [("length", "cut off at the limit"), ("content_filter", "refused to answer"), ("stop", "it is not JSON")],
)
def test_unusable_json_is_named_by_its_cause(serve, finish_reason, cause):
    server = serve(lambda received: completion('{"steps": [1, 2,', finish_reason))

    with pytest.raises(UnusableReply, match=cause):
        with_caller(lambda caller: ask_structured(caller, target(server.url), HELLO, {"type": "object"}, dict))


def test_a_call_is_not_sent_when_its_lease_lapses_between_the_check_and_the_socket(serve):
    class LeaseLost(BaseException):
        pass

    class FrozenAfterTheCheck(Watch):
        lapsed = False

        def before_call(self):
            if self.lapsed:
                raise LeaseLost
            self.lapsed = True

        def still_owns_call(self):
            return not self.lapsed

    server = serve(lambda received: completion("Paid for twice."))

    with pytest.raises(LeaseLost):
        ask(target(server.url), watch=FrozenAfterTheCheck())

    assert server.received == []
