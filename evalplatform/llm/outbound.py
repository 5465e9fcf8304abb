"""All HTTP that leaves this server: guarded at connect time, and bounded in time and size."""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import aiohttp
from aiohttp.abc import AbstractStreamWriter, ResolveResult
from django.conf import settings
from pydantic import AfterValidator, StringConstraints
from yarl import URL

from evalplatform.llm.addresses import may_connect
from evalplatform.llm.errors import FatalError

CONNECT_SECONDS = 10
# Below the five seconds after which common servers close an idle connection, so a request rarely meets a closing one.
_KEEPALIVE_SECONDS = 4
_SHORT_KEY = 8
_ORDINARY_TEXT = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,7}|.{0,3}")

_operators_hosts: set[str] = set()


class NotSent(Exception):
    """Nothing left this machine."""


class Broken(Exception):
    """The request may have arrived, but no whole reply did."""


class TimedOut(Broken):
    pass


class Oversized(Broken):
    pass


class HttpReply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def allow_private_host(host: str) -> None:
    """For a host that the operator typed on their own command line. It lasts for this process."""
    _operators_hosts.add(host)


class GuardedConnector(aiohttp.TCPConnector):
    """Connects only to the addresses that it has checked, so a name cannot resolve differently afterwards."""

    # A custom resolver would not do: aiohttp does not show it IP literals.
    async def _resolve_host(self, host: str, port: int, traces: Any = None) -> list[ResolveResult]:
        found = await super()._resolve_host(host, port, traces)
        allowed = [*settings.ALLOWED_PRIVATE_HOSTS, *_operators_hosts]
        if permitted := [result for result in found if may_connect(host, result["host"], allowed)]:
            return permitted
        raise FatalError(
            f"{host} is a private or local address, so it was not called. "
            "To allow it, add it to EVALPLATFORM_ALLOWED_PRIVATE_HOSTS on the server."
        )


class RevocableBody(aiohttp.BytesPayload):
    """Its request is dropped unless still wanted when aiohttp writes it, which is some turns of the loop later."""

    def __init__(self, body: bytes, wanted: Callable[[], bool]) -> None:
        super().__init__(body)
        self._wanted = wanted

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        if not self._wanted():
            raise ConnectionAbortedError
        await super().write_with_length(writer, content_length)


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=GuardedConnector(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        headers={"User-Agent": "evalplatform"},
    )


async def post(
    session: aiohttp.ClientSession,
    url: str,
    *,
    body: bytes | RevocableBody,
    headers: Mapping[str, str],
    timeout: float,  # noqa: ASYNC109
    max_bytes: int,
) -> HttpReply:
    """Send JSON. Raises NotSent, Broken, or FatalError for a refused address."""
    return await send(session, "POST", url, body, {"Content-Type": "application/json", **headers}, timeout, max_bytes)


async def send(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    body: bytes | RevocableBody | None,
    headers: Mapping[str, str],
    seconds: float,
    max_bytes: int,
) -> HttpReply:
    response = None
    # The causes are our own words: aiohttp's quote the URL and the server's bytes, where a key may be.
    try:
        async with asyncio.timeout(seconds):
            async with session.request(method, url, data=body, headers=headers, allow_redirects=False) as response:
                return HttpReply(response.status, response.headers, await _read(response.content, max_bytes))
    except aiohttp.InvalidURL, UnicodeError:
        raise FatalError("The URL's host is not a valid name or address.") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise NotSent(f"Could not connect to {URL(url).host_port_subcomponent}: {_connect_failure(error)}.") from None
    except TimeoutError:
        cause = "No reply came within" if response is None else "The reply was still arriving after"
        raise TimedOut(f"{cause} {seconds:g} s.") from None
    except aiohttp.ClientResponseError:
        raise Broken("The reply was not valid HTTP.") from None
    except aiohttp.ClientError, OSError:
        raise Broken(
            "The connection closed before a reply." if response is None else "The reply was cut off."
        ) from None


async def _read(content: aiohttp.StreamReader, max_bytes: int) -> bytes:
    chunks, size = [], 0
    while chunk := await content.readany():
        if (size := size + len(chunk)) > max_bytes:
            raise Oversized(f"The reply is larger than the limit of {max_bytes / 2**20:g} MiB.")
        chunks.append(chunk)
    return b"".join(chunks)


def _connect_failure(error: aiohttp.ClientError) -> str:
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return f"no answer within {CONNECT_SECONDS} s"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the name was not found"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its TLS certificate is not trusted"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    return "the connection was refused or the host is unreachable"


def redact(text: str, key: str) -> str:
    """Servers echo keys in their errors. Call this before shortening the text, which could leave half a key."""
    return _pattern_of(key).sub("[key]", text) if key.strip() else text


def redact_answer(text: str, key: str) -> str:
    """An answer is scored, so a placeholder key such as "none" or "anything" must not take that word out of it."""
    return text if _ORDINARY_TEXT.fullmatch(_secret_part(key)) else redact(text, key)


def _secret_part(key: str) -> str:
    return key.strip().rpartition(" ")[2]  # of "Bearer …"


@lru_cache(maxsize=256)
def _pattern_of(key: str) -> re.Pattern[str]:
    secret = _secret_part(key)
    pattern = f"{re.escape(key)}|{''.join(map(_however_escaped, secret))}"
    # A placeholder such as "x" must not eat the letters of ordinary words.
    return re.compile(pattern if len(secret) >= _SHORT_KEY else rf"(?<!\w)(?:{pattern})(?!\w)")


def _however_escaped(character: str) -> str:
    """JSON writers differ in what they escape (.NET writes + as \\u002B), and JSON may be quoted inside JSON."""
    if character.isalnum():
        return character
    return rf"(?:\\{{0,3}}{re.escape(character)}|(?i:\\{{1,2}}u{ord(character):04x}|%{ord(character):02x}))"


def _checked_url(text: str) -> str:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.raw_host or " " in text or not text.isprintable():
        raise ValueError("Enter a full URL that starts with http:// or https://.")
    if url.user or url.password:
        raise ValueError("A URL is shown to every member, so it cannot hold a user name or password.")
    return text


HttpUrl = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(_checked_url)]
