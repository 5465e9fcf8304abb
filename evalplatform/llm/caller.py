"""One party's way to call models: it supplies the key and counts what the calls used."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from evalplatform.llm.messages import Message, ToolDefinition
from evalplatform.llm.targets import Target
from evalplatform.values import JsonObject

if TYPE_CHECKING:
    from evalplatform.llm.gateway import Gateway


class Usage(NamedTuple):
    input_tokens: int  # includes the cached and cache-write tokens
    output_tokens: int  # includes reasoning
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(slots=True)
class Reply:
    message: Message
    stop: Literal["done", "truncated", "refused"]
    usage: Usage | None  # None when the provider reports none
    cost_usd: float | None = None  # None when unknown


@dataclass(slots=True)
class Meter:
    calls: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    measured: bool = True  # every call reported its tokens
    cost_usd: float | None = 0.0  # None once any call's cost is unknown

    def add(self, reply: Reply) -> None:
        self.calls += 1
        if usage := reply.usage:
            self.input_tokens += usage.input_tokens
            self.cached_input_tokens += usage.cached_input_tokens
            self.output_tokens += usage.output_tokens
        else:
            self.measured = False
        self.cost_usd = None if self.cost_usd is None or reply.cost_usd is None else self.cost_usd + reply.cost_usd


class Watch:
    """Lets the owner of a conversation follow its outbound calls. This one does nothing."""

    group: Hashable = None  # under a rate limit, groups take turns: give each run its own

    def before_call(self) -> None:
        """Runs right before every attempt goes out; raising prevents it."""

    def still_owns_call(self) -> bool:
        """Asked as a model call is written to its socket: the process may have been frozen since `before_call`."""
        return True

    def waiting(self) -> AbstractContextManager[None]:
        """Surrounds time lost to rate limits and retry pauses, which does not count toward a timeout."""
        return nullcontext()

    def spent(self, cost_usd: float) -> None:
        """Runs after every priced reply."""


@dataclass(slots=True)
class Caller:
    gateway: Gateway
    keys: Mapping[int, str]  # by secret id
    watch: Watch = field(default_factory=Watch)
    meter: Meter = field(default_factory=Meter)

    async def ask(
        self,
        target: Target,
        messages: Sequence[Message],
        *,
        tools: Sequence[ToolDefinition] = (),
        schema: JsonObject | None = None,
    ) -> Reply:
        """Raises ModelError or FatalError. With `schema`, the model is asked for JSON of that shape."""
        reply = await self.gateway.complete(target, messages, tools, schema, self.key(target.secret_id), self.watch)
        self.meter.add(reply)
        if reply.cost_usd:
            self.watch.spent(reply.cost_usd)
        return reply

    def key(self, secret_id: int | None) -> str:
        return self.keys[secret_id] if secret_id else ""
