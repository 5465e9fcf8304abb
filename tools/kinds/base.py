"""What every kind of implementation provides."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import Field, field_serializer

from evalplatform import limits
from evalplatform.agents.config import FrozenImplementation
from evalplatform.llm.messages import Message, ToolCall, ToolDefinition
from evalplatform.teams.access import Actor
from evalplatform.values import Body, JsonObject
from tools.live import Service, ServiceAuth, service_headers

if TYPE_CHECKING:
    from tools.models import ToolImplementation
    from tools.toolbox import ToolSession


class KindConfig(Body):
    """An implementation's settings, as the API takes and shows them."""

    live: ClassVar[bool] = False  # it reaches a real service

    def attach(self, actor: Actor, implementation: ToolImplementation) -> None:
        """Check the settings against the project, and point `implementation` at the rows that they name."""

    def frozen(self, implementation: ToolImplementation) -> tuple[JsonObject, int | None]:
        """What a run needs besides the settings, and the id of the secret that it uses."""
        return {}, implementation.secret_id


class LiveConfig(KindConfig):
    live: ClassVar[bool] = True

    auth: ServiceAuth | None = None
    timeout_seconds: float = Field(60, gt=0, le=limits.TIMEOUT_SECONDS)
    idempotent: bool = False

    @field_serializer("timeout_seconds")
    def _whole_where_it_is(self, seconds: float) -> int | float:
        # A client that sent 30 may read it into an integer, which 30.0 would break.
        return int(seconds) if seconds == int(seconds) else seconds

    @property
    def url(self) -> str:
        raise NotImplementedError

    def attach(self, actor: Actor, implementation: ToolImplementation) -> None:
        auth, current = self.auth, implementation.secret
        implementation.secret = auth.keep(actor.project, current, self.url, "config.auth.token") if auth else None

    def service(self, name: str, session_id: str, key: str) -> Service:
        headers = service_headers(session_id, self.auth.header_name if self.auth else None, key)
        return Service(name, self.url, headers, key, self.timeout_seconds)


class Invocation(NamedTuple):
    """A call whose arguments fit the tool's parameters."""

    call: ToolCall
    arguments: JsonObject
    call_id: str
    messages: Sequence[Message]


class Answerer:
    """Answers one tool's calls for every conversation of a run, so it keeps nothing about any of them."""

    may_repeat = True  # after a crash, a call whose outcome is unknown may be made again

    def __init__(self, definition: ToolDefinition, implementation: FrozenImplementation) -> None:
        self.definition = definition
        self.secret_id = next(iter(implementation.secret_ids), None)
        self.configure(implementation.config)

    def configure(self, config: JsonObject) -> None:
        raise NotImplementedError

    async def answer(self, session: ToolSession, invocation: Invocation) -> Any:
        """The output, as a JSON value. Raises ToolRefusal, ToolFailure, SimulatorFailure or FatalError."""
        raise NotImplementedError
