import pytest
from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from evalplatform.errors import Refused
from evalplatform.llm import outbound
from evalplatform.llm.addresses import may_connect
from evalplatform.llm.catalog import command_line_target
from evalplatform.llm.errors import FatalError
from tests.llm.calls import HELLO, ask, target, with_caller
from tests.support.servers import completion


@pytest.fixture
def nothing_allowed(settings, monkeypatch):
    settings.ALLOWED_PRIVATE_HOSTS = []
    monkeypatch.setattr(outbound, "_operators_hosts", set())


NOT_PUBLIC = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192
    168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 ::ffff:10.0.0.1
    ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001:0:a00:1::1
"""


def test_only_public_addresses_pass_by_default():
    assert [address for address in NOT_PUBLIC.split() if may_connect("host.example", address, [])] == []
    for address in ("8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"):
        assert may_connect("host.example", address, [])


def test_the_setting_takes_names_addresses_and_networks():
    allowed = ["Models.Internal", " 10.1.0.0/16", "192.168.1.5", "[::1]", ""]

    assert may_connect("models.internal.", "172.16.0.9", allowed)
    assert may_connect("any.example", "::ffff:10.1.2.3", allowed)
    assert may_connect("any.example", "192.168.1.5", allowed)
    assert may_connect("any.example", "::1", allowed)
    assert not may_connect("any.example", "10.2.0.1", allowed)
    assert not may_connect("other.models.internal", "172.16.0.9", allowed)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_however_it_is_written(model_server, nothing_allowed, host):
    with pytest.raises(FatalError, match="EVALPLATFORM_ALLOWED_PRIVATE_HOSTS"):
        ask(target(model_server.url.replace("127.0.0.1", host)))
    assert model_server.received == []


@pytest.mark.parametrize("host", ["2130706433", "127.1", "0x7f.0.0.1"])
def test_legacy_spellings_of_loopback_are_refused(model_server, nothing_allowed, host):
    with pytest.raises(FatalError):
        ask(target(model_server.url.replace("127.0.0.1", host)))
    assert model_server.received == []


def test_a_name_is_allowed_by_the_address_that_it_resolves_to(model_server):
    assert ask(target(model_server.url.replace("127.0.0.1", "localhost"))).message.content == "Done."


def test_the_operators_own_url_is_allowed_and_its_key_comes_from_the_environment(
    model_server, nothing_allowed, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    model, keys = command_line_target("openai/team/gpt-5", f"{model_server.url}/v1/")

    def greet(caller):
        caller.keys = keys
        return caller.ask(model, HELLO)

    assert with_caller(greet).cost_usd is None
    [received] = model_server.received
    assert (received.path, received.body["model"]) == ("/v1/chat/completions", "team/gpt-5")
    assert received.headers["Authorization"] == "Bearer from-the-environment"
    assert model.secret_id < 0


@pytest.mark.parametrize(("name", "cause"), [("gpt-5", "openai/NAME"), ("gemini/x", "Set GEMINI_API_KEY")])
def test_a_command_line_model_needs_a_prefix_and_a_key(monkeypatch, name, cause):
    monkeypatch.delenv("GEMINI_API_KEY", raising=False)

    with pytest.raises(Refused, match=cause):
        command_line_target(name, None)


def test_redirects_are_not_followed(serve, model_server):
    moved = serve(lambda received: web.Response(status=307, headers={"Location": model_server.url}))

    with pytest.raises(FatalError, match="redirects are not followed"):
        ask(target(moved.url))
    assert model_server.received == []


def test_cookies_and_the_environments_proxy_are_ignored(serve, model_server, monkeypatch):
    monkeypatch.setenv("http_proxy", model_server.url)
    monkeypatch.setenv("no_proxy", "")
    server = serve(lambda received: web.json_response(completion("Hi"), headers={"Set-Cookie": "who=first"}))

    async def twice(caller):
        for _ in range(2):
            await caller.ask(target(server.url.replace("127.0.0.1", "localhost")), HELLO)

    with_caller(twice)
    assert "Cookie" not in server.received[1].headers
    assert model_server.received == []


@pytest.mark.parametrize(
    "url",
    ["file:///x", "example.com/v1", "http://", "http://a b/", "http://u:p@x.example", "http://x:99999", "http://["],
)
def test_a_url_must_be_plain_http(url):
    with pytest.raises(ValidationError):
        TypeAdapter(outbound.HttpUrl).validate_python(url)


def test_redaction_covers_encoded_keys_and_spares_ordinary_words():
    assert outbound.redact(r"abc/def+ghi abc\/def+ghi abc%2Fdef%2Bghi", "Bearer abc/def+ghi") == "[key] [key] [key]"
    assert outbound.redact("next key: x", "x") == "next key: [key]"
    assert outbound.redact("text", "") == "text"
