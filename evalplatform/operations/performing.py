"""The lane for short work: chat turns, imports, drafts."""

import asyncio
import logging
import time
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from evalplatform.errors import Refused
from evalplatform.llm.caller import Watch
from evalplatform.llm.errors import FatalError, ModelError
from evalplatform.llm.structured import UnusableReply
from evalplatform.operations.database import OUTAGE, lease_end
from evalplatform.operations.jobs import Job, expire_uploads
from evalplatform.operations.lane import OUTAGE_PAUSE_SECONDS, Lane
from evalplatform.operations.models import Operation, Status
from evalplatform.teams.access import Actor, operator, roles_of

logger = logging.getLogger(__name__)

AT_ONCE = 50
ATTEMPTS = 3


class _Lease(Watch):
    def __init__(self, renewed_at: float) -> None:
        self.renewed_at = renewed_at

    def before_call(self) -> None:
        if time.monotonic() > self.renewed_at + settings.LEASE_SECONDS:
            raise asyncio.CancelledError


class OperationLane(Lane):
    name = "operations"

    def __init__(self) -> None:
        super().__init__()
        self.jobs: dict[int, tuple[Job, _Lease]] = {}

    async def poll(self) -> bool:
        asked_at = time.monotonic()
        claimed = await self.db(_claim, AT_ONCE - len(self.tasks), list(self.tasks))
        for operation, actor in claimed:
            lease = _Lease(asked_at)
            self.jobs[operation.pk] = Job(operation, actor, self.db, self.gateway, lease), lease
            self.spawn(operation.pk, self._perform(self.jobs[operation.pk][0]))
        return bool(claimed)

    async def upkeep(self) -> None:
        await super().upkeep()
        for pk, (job, lease) in list(self.jobs.items()):
            asked_at = time.monotonic()
            if await self.db(job.row.update, lease_expires_at=lease_end()):
                lease.renewed_at = asked_at
            elif (task := self.tasks.get(pk)) and not task.cancelling():
                task.cancel()
        await self.db(_take_back, Q(lease_expires_at__lt=Now()))
        await self.db(expire_uploads, Operation.objects.all())

    async def wind_down(self) -> None:
        jobs, tasks = [job for job, _ in self.jobs.values()], list(self.tasks.values())
        if not tasks:
            return
        await asyncio.wait(tasks, timeout=settings.SHUTDOWN_GRACE_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for job in jobs:
            await self.db(_take_back, Q(pk=job.operation.pk, attempts=job.operation.attempts))

    async def _perform(self, job: Job) -> None:
        try:
            outcome = await _outcome(job)
            while True:
                try:
                    await self.db(job.row.update, cost_usd=job.meter.cost_usd, finished_at=Now(), **outcome)
                    return
                except OUTAGE:
                    await asyncio.sleep(OUTAGE_PAUSE_SECONDS)
        finally:
            del self.jobs[job.operation.pk]


async def _outcome(job: Job) -> dict[str, Any]:
    try:
        return {"status": Status.COMPLETED, "result": await import_string(job.operation.handler)(job)}
    except OUTAGE:
        raise  # its lease lapses, and it is taken back like the work of a dead worker
    except UnusableReply as error:
        return {"status": Status.FAILED, "error": f"The model's reply could not be used, even after a repair: {error}"}
    except (Refused, ModelError, FatalError) as error:
        return {"status": Status.FAILED, "error": str(error)}
    except Exception as error:
        logger.exception("Operation %s crashed.", job.operation.pk)
        return {
            "status": Status.FAILED,
            "error": f"Unexpected {type(error).__name__}. The worker's log has the details.",
        }


def _claim(room: int, held: list[int]) -> list[tuple[Operation, Actor]]:
    waiting = Operation.objects.filter(status=Status.PENDING).exclude(handler="")
    claimed = []
    for pk in waiting.exclude(pk__in=held).order_by("pk").values_list("pk", flat=True)[:room]:
        with transaction.atomic():
            row = waiting.filter(pk=pk)
            if not row.update(status=Status.RUNNING, attempts=F("attempts") + 1, lease_expires_at=lease_end()):
                continue
            operation = Operation.objects.select_related("project", "created_by").get(pk=pk)
            if actor := _actor(operation):
                claimed.append((operation, actor))
            else:
                error = "The person who started this is no longer a member of the project."
                Operation.objects.filter(pk=pk).update(status=Status.FAILED, error=error, finished_at=Now())
    return claimed


def _actor(operation: Operation) -> Actor | None:
    if not operation.created_by:
        return operator(operation.project)
    role = roles_of(operation.created_by).get(operation.project_id)
    return Actor(operation.created_by, operation.project, role, via="worker") if role else None


def _take_back(which: Q) -> None:
    abandoned = Operation.objects.filter(which, status=Status.RUNNING).exclude(handler="")
    if abandoned.exists():
        abandoned.filter(resumable=True, attempts__lt=ATTEMPTS).update(status=Status.PENDING)
        abandoned.update(status=Status.FAILED, error="Its worker stopped before it had finished.", finished_at=Now())
