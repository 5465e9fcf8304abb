"""A team's own agent loop, reached over HTTP."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from pydantic import AliasChoices, ConfigDict, Field

from evalplatform import jsontext, limits
from evalplatform.errors import Refused
from evalplatform.llm import prices
from evalplatform.llm.caller import Caller, Reply, Usage
from evalplatform.llm.messages import Message
from evalplatform.llm.outbound import HttpUrl
from evalplatform.llm.targets import Target
from evalplatform.llm.transcripts import read_messages, write_messages
from evalplatform.teams.models import Project
from evalplatform.values import Value
from tools import live
from tools.errors import HarnessFailure

_MOST_TOKENS = 10**12


class FrozenHarness(Value):
    url: str
    header_name: str | None = None
    secret_id: int | None = None


class HarnessConfig(Value):
    url: HttpUrl
    auth: live.ServiceAuth | None = None

    def freeze(self, project: Project) -> FrozenHarness:
        """Stores the token, encrypted."""
        if not self.auth:
            return FrozenHarness(url=self.url)
        secret = self.auth.keep(project, None, self.url, "agenticInferenceConfig.harness.auth.token")
        return FrozenHarness(url=self.url, header_name=self.auth.header_name, secret_id=secret.pk)

    def without_token(self) -> Self:
        return self.model_copy(update={"auth": self.auth and self.auth.model_copy(update={"token": None})})


class HarnessTurn(NamedTuple):
    messages: list[Message]
    done: bool


def _tokens(*names: str) -> Any:
    return Field(None, ge=0, le=_MOST_TOKENS, validation_alias=AliasChoices(*names))


class _Usage(Value):
    model_config = ConfigDict(extra="ignore")

    input_tokens: int | None = _tokens("inputTokens", "promptTokens", "prompt_tokens")
    output_tokens: int | None = _tokens("outputTokens", "completionTokens", "completion_tokens")
    cached_input_tokens: int | None = _tokens("cachedInputTokens")

    def counted(self) -> Usage | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return Usage(self.input_tokens, self.output_tokens, min(self.cached_input_tokens or 0, self.input_tokens))


class _Reply(Value):
    model_config = ConfigDict(extra="ignore")

    messages: list[Any]
    usage: _Usage | None = None
    done: bool = False


async def ask_harness(
    caller: Caller, harness: FrozenHarness, session_id: str, target: Target, messages: Sequence[Message]
) -> HarnessTurn:
    """The harness's next steps. Raises HarnessFailure or FatalError."""
    request = {
        "sessionId": session_id,
        "model": target.api_model_name,
        "reasoningLevel": target.inference_config.reasoning_level,
        "messages": write_messages(messages),
    }
    text = await _send(caller, harness, session_id, jsontext.dumps(request).encode())
    try:
        reply = _Reply.parse(jsontext.loads(text))
        steps = read_messages(reply.messages) if reply.messages else []
    except (ValueError, Refused) as error:
        raise HarnessFailure(f"The harness's reply cannot be used: {error}") from None
    _count(caller, target, reply.usage.counted() if reply.usage else None)
    if any(step.role not in ("assistant", "tool") for step in steps):
        raise HarnessFailure("The harness must return only its new steps: assistant and tool messages.")
    return HarnessTurn(steps, reply.done)


async def _send(caller: Caller, harness: FrozenHarness, session_id: str, body: bytes) -> str:
    key = caller.key(harness.secret_id)
    headers = live.service_headers(session_id, harness.header_name, key)
    # A turn may rightly take hours, so it is the conversation's own timeout that bounds the wait.
    service = live.Service("Harness", harness.url, headers, key, limits.TIMEOUT_SECONDS, limits.MODEL_REPLY_BYTES)
    try:
        reply = await service.post(caller, body, idempotent=False)
    except live.Unanswered as error:
        raise HarnessFailure(str(error)) from None
    if reply.status >= 400:
        raise HarnessFailure(service.describe(reply))
    return service.text_of(reply)


def _count(caller: Caller, target: Target, usage: Usage | None) -> None:
    cost = prices.cost(target.price, usage) if target.price and usage else None
    caller.meter.add(Reply(Message(role="assistant"), "done", usage, cost))
    if cost:
        caller.watch.spent(cost)
