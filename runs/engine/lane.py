"""The lane that plays runs."""

import asyncio
import logging
from collections.abc import Mapping

from django.conf import settings
from django.db.models import QuerySet

from evalplatform import limits
from evalplatform.operations.database import OUTAGE
from evalplatform.operations.lane import Lane
from evalplatform.teams.vault import reveal
from runs.engine import leases
from runs.engine.conversation import Stage
from runs.engine.share import Share
from runs.models import Run
from tools.toolbox import Toolbox

logger = logging.getLogger(__name__)

# Conversations that one process holds at once. Its runs divide them evenly, so a large run starves no small one.
CAPACITY = 2 * limits.PARALLEL_RUNS


class RunLane(Lane):
    name = "runs"

    def __init__(self) -> None:
        super().__init__()
        self.shares: dict[int, Share] = {}
        self.own_keys: Mapping[int, str] = {}
        self.leaving = False

    @property
    def room(self) -> int:
        return max(1, CAPACITY // len(self.tasks))

    @property
    def holds_suspect(self) -> bool:
        return any(share.holds_suspect for share in self.shares.values())

    def runs(self) -> QuerySet[Run]:
        return Run.objects.filter(local=False)

    async def poll(self) -> bool:
        needing = await self.db(leases.runs_needing_workers, self.runs().exclude(pk__in=list(self.tasks)))
        for run_id in needing:
            self.spawn(run_id, self._work_on(run_id))
        return bool(needing)

    async def upkeep(self) -> None:
        await super().upkeep()
        await self.db(leases.take_back_lapsed, [share.lease_id for share in self.shares.values()])

    async def wind_down(self, grace_seconds: float | None = None) -> None:
        self.leaving = True
        for share in self.shares.values():
            share.leave(settings.SHUTDOWN_GRACE_SECONDS if grace_seconds is None else grace_seconds)
        if self.tasks:
            await asyncio.wait(self.tasks.values())

    async def _work_on(self, run_id: int) -> None:
        try:
            if lease := await self.db(leases.join, run_id):
                share = self.shares[run_id] = Share(self, lease, await self.db(self._stage, lease.run))
                if self.leaving:
                    share.leave(0)
                await share.work()
        except OUTAGE as error:
            logger.warning("Waiting for the database: %s", error)
        except Exception as error:
            # Trying again would fail the same way, and leave the run going forever.
            logger.exception("Run %s crashed.", run_id)
            await self.db(leases.fail, run_id, f"Unexpected {type(error).__name__}. The worker's log has the details.")
        finally:
            self.shares.pop(run_id, None)

    def _stage(self, run: Run) -> Stage:
        assert run.current_pass
        keys = {**reveal(run.snapshot.secret_ids() | run.current_pass.scoring.secret_ids()), **self.own_keys}
        return Stage(run.snapshot, Toolbox.load(run.snapshot.tools), self.gateway, keys)


class LocalLane(RunLane):
    """Plays one run for the process that started it, with keys that only this process knows."""

    def __init__(self, run: Run, keys: Mapping[int, str]) -> None:
        super().__init__()
        self.run_id, self.own_keys = run.pk, keys

    def runs(self) -> QuerySet[Run]:
        return Run.objects.filter(pk=self.run_id)

    async def upkeep(self) -> None:
        """It is no worker, so it neither announces itself nor looks after other runs."""

    async def wind_down(self, grace_seconds: float | None = None) -> None:
        await super().wind_down(0)
