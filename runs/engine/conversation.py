"""The conversation loop. It touches no database, and picks a conversation up from any step."""

import asyncio
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from evalplatform.llm.caller import Caller, Meter, Watch
from evalplatform.llm.errors import ContextOverflow, ModelError
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.targets import Target
from runs.models import EndReason
from runs.snapshot import Snapshot
from tools.errors import HarnessFailure, SimulatorFailure, ToolFailure
from tools.harness import ask_harness
from tools.simulated_user import SimulatedUser
from tools.toolbox import Toolbox

_BLAME: dict[type[Exception], EndReason] = {
    ContextOverflow: EndReason.CONTEXT_OVERFLOW,
    ToolFailure: EndReason.TOOL_ERROR,
    SimulatorFailure: EndReason.SIMULATOR_ERROR,
    HarnessFailure: EndReason.HARNESS_ERROR,
    ModelError: EndReason.MODEL_ERROR,
}
_UNKNOWN_OUTCOME = "Its worker stopped during a call to {}. The call may have taken effect, so it was not sent again."


class Interrupted(BaseException):
    """The conversation must pause here, before its next call. Like cancellation, no error handler may swallow it."""


@dataclass(slots=True)
class Progress:
    """All that a conversation needs in order to go on. Its steps leave out the agent's system prompt."""

    steps: list[Message]
    session_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    tool_state: dict[str, Any] = field(default_factory=dict)
    user_turns: int = 1
    user_ended: bool = False
    live_call_sent: bool = False
    seconds: float = 0.0
    model: Meter = field(default_factory=Meter)
    user: Meter = field(default_factory=Meter)
    tools: Meter = field(default_factory=Meter)
    end_reason: EndReason | None = None
    error: str = ""


@dataclass(slots=True)
class Stage:
    """What all the conversations of a run share."""

    snapshot: Snapshot
    toolbox: Toolbox
    gateway: Gateway
    keys: Mapping[int, str]


class Keeper(Watch):
    """Keeps a conversation's progress safe. This one keeps nothing."""

    def stepped(self) -> None:
        """Runs after each step. It may raise Interrupted."""

    async def store(self) -> None:
        """Return once the progress so far would survive a crash."""


class Player(Watch):
    """Plays one conversation, and is the clock of its own time."""

    def __init__(self, stage: Stage, target: Target, progress: Progress, keeper: Keeper, persona: str = "") -> None:
        self.snapshot, self.toolbox = stage.snapshot, stage.toolbox
        self.target, self.progress, self.keeper, self.group = target, progress, keeper, keeper.group
        self.caller = Caller(stage.gateway, stage.keys, self, progress.model)
        self.user = None
        if self.snapshot.user_model:
            user_caller = Caller(stage.gateway, stage.keys, self, progress.user)
            self.user = SimulatedUser(user_caller, self.snapshot.user_model, persona)
        tools_caller = Caller(stage.gateway, stage.keys, self, progress.tools)
        self.session = self.toolbox.session(
            progress.session_id, progress.tool_state, caller=tools_caller, user=self.user
        )
        self.timeout = asyncio.timeout(None)
        self.ticked_at = time.monotonic()
        self.pauses = 0

    async def play(self) -> None:
        """Take steps until `progress.end_reason` is set. Only FatalError and Interrupted are raised."""
        progress = self.progress
        try:
            async with self.timeout:
                self._restart_clock()
                while not progress.end_reason:
                    await self._step()
                    self._tick()
                    self.keeper.stepped()
        except TimeoutError:
            self._fail(EndReason.TIMEOUT, f"It took longer than the timeout of {self.snapshot.timeout_seconds:g} s.")
        except tuple(_BLAME) as error:
            self._fail(next(reason for kind, reason in _BLAME.items() if isinstance(error, kind)), str(error))
        finally:
            await self.session.close()

    def before_call(self) -> None:
        self.keeper.before_call()

    def still_owns_call(self) -> bool:
        return self.keeper.still_owns_call()

    def spent(self, cost_usd: float) -> None:
        self.keeper.spent(cost_usd)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._tick()
        self.pauses += 1
        if not self.timeout.expired():
            self.timeout.reschedule(None)
        try:
            yield
        finally:
            self.pauses -= 1
            if not self.pauses:
                self._restart_clock()

    async def _step(self) -> None:
        steps = self.progress.steps
        if self.snapshot.harness:
            await (self._harness_turn() if steps[-1].role == "user" else self._user_turn())
        elif call := _unanswered_call(steps):
            await self._tool_step(call)
        elif steps[-1].role == "assistant":
            await self._user_turn()
        elif _steps_in_a_row(steps) >= self.snapshot.max_steps:
            self.progress.end_reason = EndReason.STEP_LIMIT
        else:
            await self._model_step()

    async def _model_step(self) -> None:
        reply = await self.caller.ask(self.target, self._conversation(), tools=self.toolbox.definitions)
        self.progress.steps.append(reply.message)
        if reply.stop != "done":
            self.progress.end_reason = EndReason(reply.stop)
        elif not reply.message.tool_calls:
            self.progress.end_reason = self._end_after_answer()

    async def _tool_step(self, call: ToolCall) -> None:
        progress = self.progress
        live = self.session.is_live(call)
        if live:
            if progress.live_call_sent and not self.session.may_repeat(call):
                raise ToolFailure(_UNKNOWN_OUTCOME.format(call.name))
            await self._announce_live_call()
        # Models reuse their own ids, and a tool that drops duplicates needs one that is unique and survives a restart.
        call_id = f"{progress.session_id}-{len(progress.steps)}"
        with self._live_call():
            progress.steps.append(await self.session.execute(call, call_id, self._conversation()))

    async def _harness_turn(self) -> None:
        progress, harness = self.progress, self.snapshot.harness
        assert harness
        if progress.live_call_sent:
            raise HarnessFailure(_UNKNOWN_OUTCOME.format("the harness"))
        await self._announce_live_call()
        with self._live_call():
            turn = await ask_harness(self.caller, harness, progress.session_id, self.target, self._conversation())
        progress.steps += turn.messages
        if turn.done:
            progress.end_reason = EndReason.USER_ENDED if progress.user_ended else EndReason.ANSWERED
        elif progress.steps[-1].role == "user":
            raise HarnessFailure("The harness paused for input without saying anything.")
        else:
            progress.end_reason = self._end_after_answer()

    async def _user_turn(self) -> None:
        assert self.user
        progress = self.progress
        turn = await self.user.reply(self._conversation())
        progress.user_ended = turn.ended
        if turn.text:
            progress.steps.append(Message(role="user", content=turn.text))
            progress.user_turns += 1
        else:
            progress.end_reason = EndReason.USER_ENDED

    def _end_after_answer(self) -> EndReason | None:
        if not self.snapshot.user_takes_turns:
            return EndReason.ANSWERED
        if self.progress.user_ended:
            return EndReason.USER_ENDED
        return EndReason.MAX_USER_TURNS if self.progress.user_turns >= self.snapshot.max_user_turns else None

    async def _announce_live_call(self) -> None:
        self.progress.live_call_sent = True
        with self.waiting():
            await self.keeper.store()

    @contextmanager
    def _live_call(self) -> Iterator[None]:
        """Clears the announcement when the outcome is known. A cancelled call leaves it standing."""
        try:
            yield
        except Interrupted:
            self.progress.live_call_sent = False
            raise
        self.progress.live_call_sent = False

    def _conversation(self) -> list[Message]:
        return self.snapshot.with_system_prompt(self.progress.steps)

    def _fail(self, reason: EndReason, error: str) -> None:
        # A worker that was frozen wakes to find every deadline passed, which is no party's fault.
        self.keeper.before_call()
        self._tick()
        self.progress.end_reason, self.progress.error = reason, error

    def _tick(self) -> None:
        now = time.monotonic()
        if not self.pauses:
            self.progress.seconds += now - self.ticked_at
        self.ticked_at = now

    def _restart_clock(self) -> None:
        self.ticked_at = time.monotonic()
        if not self.timeout.expired():
            left = self.snapshot.timeout_seconds - self.progress.seconds
            self.timeout.reschedule(asyncio.get_running_loop().time() + left)


def _unanswered_call(steps: list[Message]) -> ToolCall | None:
    """By position, because models repeat call ids."""
    answered = 0
    while steps[-1 - answered].role == "tool":
        answered += 1
    calls = steps[-1 - answered].tool_calls
    return calls[answered] if answered < len(calls) else None


def _steps_in_a_row(steps: list[Message]) -> int:
    count = 0
    for step in reversed(steps):
        if step.role == "user":
            break
        count += step.role == "assistant"
    return count
