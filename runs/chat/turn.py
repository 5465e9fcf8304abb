"""One turn of a chat, played by the same loop as an evaluation's conversations."""

import asyncio
import copy
from contextlib import suppress
from typing import Any

from django.db.models import Exists

from evalplatform.agents.models import Conversation
from evalplatform.errors import Refused
from evalplatform.operations.jobs import Job
from evalplatform.teams.vault import reveal
from evalplatform.values import JsonObject
from runs.chat.state import ChatState, is_users_turn, open_calls, question_for_user
from runs.engine.conversation import Interrupted, Keeper, Player, Progress, Stage
from runs.models import EndReason
from runs.snapshot import Snapshot
from tools.toolbox import Toolbox

_GONE = "The conversation was deleted."
_WITH_A_REPLY = (None, EndReason.ANSWERED, EndReason.TRUNCATED, EndReason.REFUSED)


class _ChatKeeper(Keeper):
    """Stores each step as it comes, so that the page shows it and Stop keeps it."""

    def __init__(self, job: Job, conversation: Conversation, snapshot: Snapshot) -> None:
        self.job, self.conversation, self.tools = job, conversation, snapshot.tools
        self.state = ChatState.model_validate(conversation.chat)
        self.progress = Progress(
            list(conversation.steps), self.state.session_id, self.state.tool_state, model=job.meter, tools=job.meter
        )
        self.writes: list[asyncio.Task[None]] = []
        self.held = True

    def before_call(self) -> None:
        self.job.watch.before_call()
        if not self.held:
            raise Refused(_GONE)

    def stepped(self) -> None:
        self._write_soon()
        if self.is_users_turn():
            raise Interrupted

    async def store(self) -> None:
        self._write_soon()
        await asyncio.gather(*self.writes)
        self.before_call()

    def is_users_turn(self) -> bool:
        return is_users_turn(self.progress.steps, self.tools)

    def _write_soon(self) -> None:
        # The values are taken now, between two steps; the one database thread then writes them in order.
        self.conversation.set_steps(self.progress.steps)
        columns = {name: getattr(self.conversation, name) for name in ("messages", "message_count", "size")}
        columns["chat"] = {**self.state.model_dump(), "toolState": copy.deepcopy(self.progress.tool_state)}
        calls = open_calls(self.progress.steps)
        doing = "" if self.is_users_turn() else f"Calling {calls[0].name}" if calls else "Waiting for the model"
        self.writes.append(asyncio.create_task(self._write(columns, doing)))

    async def _write(self, columns: dict[str, Any], doing: str) -> None:
        # A turn that was stopped or taken from this worker must not write over the next one.
        row = Conversation.objects.filter(Exists(self.job.row), pk=self.conversation.pk)
        self.held = bool(await self.job.db(row.update, **columns))
        await self.job.report(doing)


async def take_turn(job: Job) -> JsonObject:
    conversation = await job.db(Conversation.objects.filter(pk=job.params["conversationId"]).first)
    if conversation is None:
        raise Refused(_GONE)
    snapshot = Snapshot.model_validate(job.params["snapshot"])
    toolbox, keys = await job.db(Toolbox.load, snapshot.tools), await job.db(reveal, snapshot.secret_ids())
    keeper = _ChatKeeper(job, conversation, snapshot)
    progress = keeper.progress
    await job.report("Waiting for the model")
    try:
        if not keeper.is_users_turn():  # an attempt that resumes may find the answer stored
            with suppress(Interrupted):
                await Player(Stage(snapshot, toolbox, job.gateway, keys), snapshot.models[0], progress, keeper).play()
    finally:
        await asyncio.gather(*keeper.writes)
    if progress.end_reason == EndReason.STEP_LIMIT:
        raise Refused(f"The agent took {snapshot.max_steps} steps in a row without answering. Send it a message.")
    if progress.end_reason not in _WITH_A_REPLY:
        raise Refused(progress.error)
    question = question_for_user(progress.steps, snapshot.tools)
    return {
        "conversationId": conversation.pk,
        "endReason": "question" if question else str(progress.end_reason or EndReason.ANSWERED),
        "reply": "" if question else progress.steps[-1].content,
    }
