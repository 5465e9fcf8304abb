"""What calls to a team's own services share: the key, and which outcomes are sent again."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints

from evalplatform import limits
from evalplatform.errors import Refused
from evalplatform.llm import outbound
from evalplatform.llm.caller import Caller, Watch
from evalplatform.llm.errors import FatalError
from evalplatform.llm.retries import pause_before
from evalplatform.teams.models import Project, Secret
from evalplatform.teams.vault import keep_secret
from evalplatform.values import Value

ATTEMPTS = 4
RATE_LIMITED_ATTEMPTS = 10
_QUOTED_CHARACTERS = 200
_OWN_HEADERS = {"host", "connection", "content-length", "content-type", "transfer-encoding"}


def _free_header(name: str) -> str:
    if name.lower() in _OWN_HEADERS or name.lower().endswith(("session-id", "call-id")):
        raise ValueError(f"The header {name} is already used for something else.")
    return name


HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,100}$"), AfterValidator(_free_header)]


class ServiceAuth(Value):
    """The token goes in the named header as it is or, with no name, in `Authorization: Bearer`."""

    type: Literal["apiKey"] = "apiKey"
    token: str | None = Field(None, exclude=True, repr=False, json_schema_extra={"writeOnly": True})
    header_name: HeaderName | None = None

    def keep(self, project: Project, current: Secret | None, url: str, field: str) -> Secret:
        if secret := keep_secret(project, current, url, self.token, field):
            return secret
        raise Refused("Give the token, or leave out auth to send none.", field)


def service_headers(session_id: str, header_name: str | None, key: str) -> dict[str, str]:
    headers = {"X-Session-Id": session_id, "X-Oumi-Session-Id": session_id}
    if key:
        headers[header_name or "Authorization"] = key if header_name else f"Bearer {key}"
    return headers


class Unanswered(Exception):
    """The service may or may not have acted on the call."""


class TurnedAway(Unanswered):
    """The service certainly did not act on the call, so sending it again is safe."""


class RateLimited(TurnedAway):
    def __init__(self, message: str, headers: Mapping[str, str]) -> None:
        super().__init__(message)
        self.headers = headers


async def with_retries[T](attempt: Callable[[], Awaitable[T]], watch: Watch, *, idempotent: bool) -> T:
    """Repeats `attempt` while that is safe, a bounded number of times, and then raises its Unanswered."""
    made = 0
    while True:
        watch.before_call()
        made += 1
        try:
            return await attempt()
        except RateLimited as error:
            if made >= RATE_LIMITED_ATTEMPTS:
                raise
            pause = pause_before(made, error.headers)
        except Unanswered as error:
            if made >= ATTEMPTS or not (idempotent or isinstance(error, TurnedAway)):
                raise
            pause = pause_before(made, {})
        with watch.waiting():
            await asyncio.sleep(pause)


@dataclass(frozen=True, slots=True)
class Service:
    name: str  # as errors call it
    url: str
    headers: dict[str, str] = field(repr=False)
    key: str = field(repr=False)
    seconds: float
    max_bytes: int = limits.TOOL_REPLY_BYTES

    async def post(self, caller: Caller, body: bytes, *, idempotent: bool) -> outbound.HttpReply:
        """The service's answer or refusal. Raises Unanswered or FatalError."""
        return await with_retries(lambda: self._post_once(caller, body), caller.watch, idempotent=idempotent)

    def check_status(self, reply: outbound.HttpReply) -> None:
        """Raises unless the service answered (2xx) or refused this one call (most of 4xx)."""
        if reply.status in (401, 407):
            raise FatalError(f"The token for {urlsplit(self.url).hostname} is wrong or missing. {self.describe(reply)}")
        if reply.status == 429:
            raise RateLimited(self.describe(reply), reply.headers)
        if reply.status in (403, 408) or reply.status // 100 not in (2, 4):
            raise Unanswered(self.describe(reply))

    def describe(self, reply: outbound.HttpReply) -> str:
        said = self.without_key(self.text_of(reply))
        return f"{self.name} returned HTTP {reply.status}: {said[:_QUOTED_CHARACTERS]}"

    def text_of(self, reply: outbound.HttpReply) -> str:
        return self.as_answer(reply.body.decode("utf-8-sig", errors="replace"))

    def without_key(self, text: str) -> str:
        return outbound.redact(text, self.key)

    def as_answer(self, text: str) -> str:
        return outbound.redact_answer(text, self.key)

    async def _post_once(self, caller: Caller, body: bytes) -> outbound.HttpReply:
        session = caller.gateway.session
        try:
            reply = await outbound.post(
                session, self.url, body=body, headers=self.headers, timeout=self.seconds, max_bytes=self.max_bytes
            )
        except outbound.NotSent as error:
            raise TurnedAway(f"{self.name} not reached. {error}") from None
        except outbound.Broken as error:
            raise Unanswered(f"{self.name} failed. {error}") from None
        self.check_status(reply)
        return reply
