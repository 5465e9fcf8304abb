"""A run's tools, and one conversation's use of them."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from evalplatform.agents.config import FrozenTool
from evalplatform.llm.caller import Caller
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.schemas import Schema
from evalplatform.values import JsonObject
from tools.data import as_text
from tools.errors import ToolFailure, ToolRefusal
from tools.kinds import KINDS
from tools.kinds.base import Answerer, Invocation
from tools.kinds.interactive import Interactive
from tools.kinds.simulated import Simulated
from tools.models import StoreDocument
from tools.simulated_user import SimulatedUser
from tools.stores.document import MISSING, Change, Write, differences, pointer_path, replayed, value_at

if TYPE_CHECKING:
    from tools.mcp_client import McpConnection

WRITES = "writes"  # the part of a conversation's state that lists its writes, by the id of the store's document


class LoadedStore(NamedTuple):
    name: str
    document_id: int
    content: Any

    def as_left_by(self, state: JsonObject) -> Any:
        return replayed(self.content, state.get(WRITES, {}).get(str(self.document_id), ()))


class _Ready(NamedTuple):
    parameters: Schema
    answerer: Answerer | None
    live: bool


class Toolbox:
    """Shared by every conversation of a run. Only `load` reads the database."""

    def __init__(self, tools: Sequence[FrozenTool], stores: Mapping[int, LoadedStore]) -> None:
        self.stores = stores
        self.definitions = [tool.definition for tool in tools]
        self.ready = {tool.definition.name: _prepare(tool) for tool in tools}
        answerers = [ready.answerer for ready in self.ready.values()]
        self.priced_targets = [answerer.target for answerer in answerers if isinstance(answerer, Simulated)]
        self._interactive = {answerer.definition.name for answerer in answerers if isinstance(answerer, Interactive)}

    @classmethod
    def load(cls, tools: Sequence[FrozenTool]) -> Self:
        frozen = [tool.implementation for tool in tools if tool.implementation]
        configs = sorted((each.config for each in frozen if each.kind == "store"), key=lambda c: c["documentId"])
        # Tools frozen at different times must still see each other's writes, so they share the newest copy.
        newest = {config["storeId"]: (config["storeName"], config["documentId"]) for config in configs}
        documents = StoreDocument.objects.in_bulk([pk for _, pk in newest.values()])
        return cls(tools, {store: LoadedStore(name, pk, documents[pk].content) for store, (name, pk) in newest.items()})

    def session(
        self, session_id: str, state: JsonObject, *, caller: Caller, user: SimulatedUser | None = None
    ) -> ToolSession:
        if user:
            user.interactive_tools = self._interactive
        return ToolSession(self, session_id, state, caller, user)

    def read_state(self, state: JsonObject, pointer: str, store: str | None = None) -> Any:
        """The value at a JSON Pointer in a conversation's copy of the named store. Raises LookupError."""
        stores = [each for each in self.stores.values() if not store or each.name == store]
        if not stores:
            raise LookupError(f"The run has no store named “{store}”." if store else "The run has no store.")
        if len(stores) > 1:
            raise LookupError("The run has several stores, so the check must name one.")
        if (value := value_at(stores[0].as_left_by(state), pointer_path(pointer))) is MISSING:
            raise LookupError(f"The store has nothing at {pointer}.")
        return value

    def changes(self, state: JsonObject) -> list[Change]:
        return [
            change
            for store in self.stores.values()
            for change in differences(store.name, store.content, store.as_left_by(state))
        ]


def _prepare(tool: FrozenTool) -> _Ready:
    parameters, implementation = Schema(tool.definition.parameters), tool.implementation
    if implementation is None:
        return _Ready(parameters, None, False)
    return _Ready(parameters, KINDS[implementation.kind].answerer(tool.definition, implementation), implementation.live)


class ToolSession:
    """All that must survive a restart goes in `state`, which the owner stores with each step."""

    def __init__(
        self, toolbox: Toolbox, session_id: str, state: JsonObject, caller: Caller, user: SimulatedUser | None
    ) -> None:
        self.toolbox = toolbox
        self.id = session_id
        self.state = state
        self.caller = caller
        self.user = user
        self.mcp_connections: dict[tuple[Any, ...], McpConnection] = {}
        self._copies: dict[int, Any] = {}

    def is_live(self, call: ToolCall) -> bool:
        """Whether executing the call would reach a real service."""
        ready = self.toolbox.ready.get(call.name)
        try:
            return bool(ready and ready.live and self._checked(call))
        except ToolRefusal:
            return False

    def may_repeat(self, call: ToolCall) -> bool:
        """Whether the call may be made again after a crash has left its outcome unknown."""
        return not self.is_live(call) or self._checked(call)[0].may_repeat

    async def execute(self, call: ToolCall, call_id: str, messages: Sequence[Message]) -> Message:
        """The call's result, or the tool's refusal. Raises ToolFailure, SimulatorFailure or FatalError."""
        try:
            text = as_text(await self.output(call, call_id, messages))
        except ToolRefusal as refusal:
            return Message(role="tool", content=str(refusal), tool_call_id=call.id, is_error=True)
        return Message(role="tool", content=text, tool_call_id=call.id)

    async def output(self, call: ToolCall, call_id: str, messages: Sequence[Message]) -> Any:
        """Like `execute`, but gives a JSON value and raises ToolRefusal."""
        answerer, arguments = self._checked(call)
        return await answerer.answer(self, Invocation(call, arguments, call_id, messages))

    def read_store(self, store_id: int) -> Any:
        if store_id not in self._copies:
            self._copies[store_id] = self.toolbox.stores[store_id].as_left_by(self.state)
        return self._copies[store_id]

    def write_store(self, store_id: int, writes: Sequence[Write]) -> None:
        self._copies[store_id] = replayed(self.read_store(store_id), writes)
        document_id = str(self.toolbox.stores[store_id].document_id)
        self.state.setdefault(WRITES, {}).setdefault(document_id, []).extend(map(list, writes))

    async def close(self) -> None:
        connections, self.mcp_connections = self.mcp_connections, {}
        if connections:
            await asyncio.gather(*(connection.close() for connection in connections.values()))

    def _checked(self, call: ToolCall) -> tuple[Answerer, JsonObject]:
        if (ready := self.toolbox.ready.get(call.name)) is None:
            known = ", ".join(self.toolbox.ready) or "none"
            raise ToolRefusal(f"There is no tool named {call.name}. Available tools: {known}.")
        try:
            arguments = call.parsed_arguments()
        except ValueError as error:
            raise ToolRefusal(f"The arguments are not valid JSON, so the tool was not run: {error}") from None
        if problem := ready.parameters.first_problem(arguments):
            raise ToolRefusal(f"The arguments do not fit the tool's parameters, so it was not run: {problem}")
        if ready.answerer is None:
            raise ToolFailure(f"The tool {call.name} has no implementation to answer its calls.")
        return ready.answerer, arguments
