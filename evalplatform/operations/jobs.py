"""Starting background work, and what its handler is given."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet
from django.db.models.functions import Now

from evalplatform import limits
from evalplatform.agents.models import Agent
from evalplatform.llm.caller import Caller, Meter, Watch
from evalplatform.operations.database import Database
from evalplatform.operations.models import Operation, Status, Worker
from evalplatform.teams.access import Actor
from evalplatform.teams.vault import reveal
from evalplatform.values import JsonObject

if TYPE_CHECKING:
    from evalplatform.llm.gateway import Gateway

NO_WORKER = "No worker is running, so this will wait. Start one with: evalplatform worker"
UPLOAD_EXPIRED = "The upload URL expired before a file arrived."


@dataclass
class Job:
    """A handler reaches the database only through `await job.db(function, …)`.

    It returns the operation's result, or raises Refused, ModelError, FatalError or UnusableReply to fail with that
    text. Stop cancels it.
    """

    operation: Operation
    actor: Actor
    db: Database
    gateway: Gateway
    watch: Watch
    meter: Meter = field(default_factory=Meter)

    @property
    def params(self) -> JsonObject:
        return self.operation.params

    @property
    def row(self) -> QuerySet[Operation]:
        """The operation, for as long as this attempt holds it."""
        return Operation.objects.filter(pk=self.operation.pk, status=Status.RUNNING, attempts=self.operation.attempts)

    async def caller(self, secret_ids: Iterable[int | None]) -> Caller:
        return Caller(self.gateway, await self.db(reveal, secret_ids), self.watch, self.meter)

    async def report(self, progress: str, **columns: Any) -> None:
        """Show progress. `result` (kept for an attempt that resumes) and `result_url` may be set with it."""
        await self.db(self.row.update, progress=progress[: limits.NAME_LENGTH], **columns)


Handler = Callable[[Job], Awaitable[JsonObject]]


def start_operation(
    actor: Actor,
    handler: Handler,
    title: str,
    params: JsonObject,
    *,
    agent: Agent | None = None,
    resumable: bool = True,
) -> Operation:
    """If its worker dies, a resumable operation is handled again; any other fails."""
    return Operation.objects.create(
        project=actor.project,
        created_by=actor.user,
        agent=agent,
        handler=f"{handler.__module__}.{handler.__qualname__}",
        title=title[: limits.NAME_LENGTH],
        params=params,
        resumable=resumable,
    )


def live_workers(lane: str) -> int:
    return Worker.objects.filter(lane=lane, expires_at__gt=Now()).count()


def expire_uploads(operations: QuerySet[Operation]) -> None:
    """Of the operations without a handler only an upload has a lease, which is its URL's lifetime."""
    overdue = operations.filter(handler="", status=Status.PENDING, lease_expires_at__lt=Now())
    if overdue.exists():
        overdue.update(status=Status.FAILED, error=UPLOAD_EXPIRED, progress="", finished_at=Now())
