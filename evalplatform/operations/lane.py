"""A lane is one event loop that keeps finding and doing one kind of work."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop
from django.conf import settings
from django.db.models.functions import Now

from evalplatform.llm.gateway import Gateway
from evalplatform.operations.database import OUTAGE, Database, lease_end
from evalplatform.operations.models import Worker

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05
OUTAGE_PAUSE_SECONDS = 0.5


def upkeep_seconds() -> float:
    return min(1.0, settings.LEASE_SECONDS / 5)


def run_event_loop(main: Coroutine[Any, Any, None]) -> None:
    """For a process whose one job is a lane."""
    gc.freeze()  # what has been imported lives as long as the process
    uvloop.run(main)


class Lane:
    name: str
    db: Database
    gateway: Gateway

    def __init__(self) -> None:
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self.worker_id = 0  # no row has this id

    async def poll(self) -> bool:
        """Start whatever waits, and say whether anything did."""
        raise NotImplementedError

    async def upkeep(self) -> None:
        """Renew what this lane holds, and take back what dead workers held."""
        await self.db(self._announce)

    async def wind_down(self) -> None:
        """Hand unfinished work back."""
        raise NotImplementedError

    async def run(self, stopping: Callable[[], bool], *, until_idle: bool = False) -> None:
        with Database() as self.db:
            async with Gateway() as self.gateway:
                await self._serve(stopping, until_idle)
                await self.wind_down()
            try:
                await self.db(Worker.objects.filter(pk=self.worker_id).delete)
            except OUTAGE:
                logger.warning("The database is away, so this worker's leases are left to lapse.")

    def spawn(self, key: int, work: Coroutine[Any, Any, None]) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            del self.tasks[key]
            if not task.cancelled() and task.exception():
                logger.error("Work in the %s lane crashed.", self.name, exc_info=task.exception())

        self.tasks[key] = asyncio.create_task(work)
        self.tasks[key].add_done_callback(forget)

    async def _serve(self, stopping: Callable[[], bool], until_idle: bool) -> None:
        next_upkeep = 0.0
        while not stopping():
            busy = bool(self.tasks)
            try:
                if time.monotonic() >= next_upkeep:
                    await self.upkeep()
                    next_upkeep = time.monotonic() + upkeep_seconds()
                if not await self.poll() and not busy and until_idle:
                    return
            except OUTAGE as error:
                logger.warning("Waiting for the database: %s", error)
                await asyncio.sleep(OUTAGE_PAUSE_SECONDS)
            if until_idle and self.tasks:
                await asyncio.wait(self.tasks.values(), timeout=POLL_SECONDS)
            else:
                await asyncio.sleep(POLL_SECONDS)

    def _announce(self) -> None:
        if not Worker.objects.filter(pk=self.worker_id).update(expires_at=lease_end()):
            Worker.objects.filter(expires_at__lt=Now()).delete()
            self.worker_id = Worker.objects.create(lane=self.name, expires_at=lease_end()).pk
