"""Calls models over any protocol, with retries and pacing."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from django.conf import settings

from evalplatform import jsontext, limits
from evalplatform.llm import failures, outbound, prices, retries
from evalplatform.llm.caller import Reply, Watch
from evalplatform.llm.errors import FatalError, ModelError
from evalplatform.llm.failures import Declined, RateLimited, Rejected, Transient
from evalplatform.llm.messages import Message, ToolDefinition
from evalplatform.llm.protocols import PROTOCOLS
from evalplatform.llm.protocols.wire import Question, Quirk, is_portable
from evalplatform.llm.targets import Target
from evalplatform.llm.throttle import Throttle
from evalplatform.values import JsonObject

ATTEMPTS = 4
# A 429 counts toward the first bound only while the provider answers nobody: then it is not merely busy.
REFUSALS_IN_SILENCE = 10
REFUSALS = 100

_ABOUT_SCHEMAS = re.compile(r"schema|response_format|json_object|json mode|(text|output_config)\.format|grammar", re.I)


@dataclass(slots=True)
class _Route:
    """What has been learned about one model at one provider."""

    throttle: Throttle = field(default_factory=Throttle)
    quirks: frozenset[Quirk] = frozenset()


class Gateway:
    """Holds the connections of one event loop."""

    def __init__(self, *, retry: bool = True, timeout: float | None = None) -> None:
        self._retries = retry
        self._timeout = timeout or settings.MODEL_TIMEOUT_SECONDS
        self._routes: dict[tuple[str, str, str, str], _Route] = {}

    async def __aenter__(self) -> Self:
        self.session = outbound.open_session()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.session.close()

    async def complete(
        self,
        target: Target,
        messages: Sequence[Message],
        tools: Sequence[ToolDefinition],
        schema: JsonObject | None,
        key: str,
        watch: Watch,
    ) -> Reply:
        """Raises ModelError or FatalError."""
        address = (target.protocol, target.base_url, target.api_model_name, key)
        route = self._routes.get(address) or self._routes.setdefault(address, _Route())
        config = target.inference_config
        if dropped := PROTOCOLS[target.protocol].unsupported(target):
            config = config.model_copy(update=dict.fromkeys(dropped))
        question = Question(target, config, messages, tools, schema, route.quirks)
        try:
            return await self._adapt(route, question, key, watch)
        except Declined as refusal:
            said = Message(role="assistant", content=f"(The provider refused to answer. {refusal})")
            return Reply(said, "refused", None, 0.0 if target.price else None)
        except FatalError as error:
            name = target.model_identifier
            raise FatalError(f"{name.model_type} / {name.model_name}: {error}") from None

    async def _adapt(self, route: _Route, question: Question, key: str, watch: Watch) -> Reply:
        """Reword a request that the server rejects for its form, and remember a wording that worked."""
        while True:
            try:
                reply = await self._retry(route.throttle, question, key, watch)
            except Rejected as rejection:
                if not (quirk := _quirk_behind(str(rejection), question)):
                    raise (FatalError if rejection.always else ModelError)(str(rejection)) from None
                question.quirks |= {quirk}
            else:
                # One user's unusual schema says nothing about the next call's.
                if question.quirks and (question.schema is None or is_portable(question.schema)):
                    route.quirks |= question.quirks
                return reply

    async def _retry(self, throttle: Throttle, question: Question, key: str, watch: Watch) -> Reply:
        body = jsontext.dumps(PROTOCOLS[question.target.protocol].write(question)).encode()
        if not self._retries:
            return await self._attempt(question.target, body, key)
        failed = refused = refused_in_silence = 0
        answered = throttle.answered
        while True:
            if pace := throttle.pace():
                with watch.waiting():
                    await throttle.turn(watch.group, retry=refused > 0)
                pace = throttle.pace()
            watch.before_call()
            try:
                reply = await self._attempt(question.target, outbound.RevocableBody(body, watch.still_owns_call), key)
            except RateLimited as error:
                throttle.refused(str(error), error.pause, sent_at_pace=pace)
                refused += 1
                refused_in_silence = refused_in_silence + 1 if throttle.answered == answered else 1
                answered = throttle.answered
                if refused_in_silence == REFUSALS_IN_SILENCE or refused == REFUSALS:
                    raise ModelError(f"Still rate limited after {refused} attempts. {error}") from None
                pause = retries.pause(refused_in_silence, error.pause)
            except Transient as error:
                if (failed := failed + 1) == ATTEMPTS:
                    raise ModelError(f"Failed {ATTEMPTS} times. {error}") from None
                pause = retries.pause(failed, error.pause)
            else:
                throttle.succeeded()
                return reply
            with watch.waiting():
                await asyncio.sleep(pause)

    async def _attempt(self, target: Target, body: bytes | outbound.RevocableBody, key: str) -> Reply:
        protocol = PROTOCOLS[target.protocol]
        try:
            response = await outbound.post(
                self.session,
                protocol.url(target),
                body=body,
                headers=protocol.headers(target.base_url, key),
                timeout=self._timeout,
                max_bytes=limits.MODEL_REPLY_BYTES,
            )
        except (outbound.TimedOut, outbound.Oversized) as error:
            raise ModelError(str(error)) from None
        except (outbound.NotSent, outbound.Broken) as error:
            raise Transient(str(error)) from None
        data = failures.read_json(response, key)
        try:
            reply = protocol.read(data)
        except failures.MISSHAPEN:
            start = failures.shown(jsontext.readable(data), key)
            raise Transient(f"The reply does not follow the {target.protocol} protocol: {start}") from None
        if target.price and reply.usage:
            reply.cost_usd = prices.cost(target.price, reply.usage)
        return reply


def _quirk_behind(rejection: str, question: Question) -> Quirk | None:
    candidates: list[Quirk] = []
    if "max_completion_tokens" in rejection and question.config.max_new_tokens:
        candidates.append("max_completion_tokens")
    if question.schema and _ABOUT_SCHEMAS.search(rejection):
        candidates += ["no_json_schema", "no_json_mode"]
    return next((quirk for quirk in candidates if quirk not in question.quirks), None)
