"""One worker's share of one run: it plays and judges leased results, and stores them in batches."""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from django.conf import settings

from evalplatform.llm.errors import FatalError
from evalplatform.operations.database import OUTAGE
from evalplatform.operations.lane import OUTAGE_PAUSE_SECONDS
from runs.engine import leases
from runs.engine.conversation import Interrupted, Keeper, Player, Stage
from runs.engine.rows import Batch, Held
from runs.engine.scoring import score
from runs.models import EndReason, Lease, ResultStatus, Work

if TYPE_CHECKING:
    from runs.engine.lane import RunLane

logger = logging.getLogger(__name__)

BATCH_SECONDS = 0.15


class Share:
    def __init__(self, lane: RunLane, lease: Lease, stage: Stage) -> None:
        run = lease.run
        assert run.current_pass
        self.lane, self.stage, self.scoring = lane, stage, run.current_pass.scoring
        self.run_id, self.pass_id, self.lease_id = run.pk, run.current_pass.pk, lease.pk
        self.spent_usd = self.reported_usd = self.budget_left_usd = 0.0
        self.slots = 0
        self.lapses_at = 0.0
        self.ready: deque[Held] = deque()
        self.playing: dict[Held, asyncio.Task[None]] = {}
        self.changed: set[Held] = set()
        self.awaiting_store: list[asyncio.Future[None]] = []
        self.wake = asyncio.Event()
        self.fatal_error = ""
        self.leave_by: float | None = None

    async def work(self) -> None:
        try:
            while not (grant := await self._exchange()).lease_ended:
                self.slots = grant.slots
                self.ready += grant.claimed
                if grant.run_ended:
                    self.leave(0)
                self._fill_slots()
                with suppress(TimeoutError):
                    async with asyncio.timeout(BATCH_SECONDS):
                        await self.wake.wait()
                if self.leave_by is not None and time.monotonic() >= self.leave_by:
                    await self._interrupt()
        finally:
            await self._interrupt()

    def leave(self, grace_seconds: float) -> None:
        """Start nothing more, and give calls in flight this long to return."""
        deadline = time.monotonic() + grace_seconds
        self.leave_by = min(deadline, self.leave_by or deadline)
        self.wake.set()

    @property
    def may_call(self) -> bool:
        within_budget = self.spent_usd - self.reported_usd < self.budget_left_usd
        return within_budget and not self.fatal_error and self.holds_lease

    @property
    def holds_lease(self) -> bool:
        return time.monotonic() < self.lapses_at

    @property
    def holds_suspect(self) -> bool:
        return any(held.interruptions >= leases.SUSPECT for held in (*self.playing, *self.ready))

    async def _exchange(self) -> leases.Grant:
        self.wake.clear()
        report, awaiting_store, self.awaiting_store = self._report(), self.awaiting_store, []
        while True:
            asked_at = time.monotonic()
            try:
                grant = await self.lane.db(leases.exchange, report)
                break
            except OUTAGE:
                if self.leave_by is not None and asked_at > self.leave_by:
                    return leases.Grant(lease_ended=True)
                # The lost transaction may have committed, and claimed results that we never saw.
                report.keep_only = [held.id for held in (*self.playing, *self.ready, *self.changed)]
                await asyncio.sleep(OUTAGE_PAUSE_SECONDS)
        if not grant.lease_ended:
            self.lapses_at = asked_at + settings.LEASE_SECONDS
            self.reported_usd, self.budget_left_usd = report.spent_usd, grant.budget_left_usd
        if not (grant.lease_ended or grant.run_ended):
            for stored in awaiting_store:
                if not stored.done():
                    stored.set_result(None)
        return grant

    def _report(self) -> leases.Report:
        batch = Batch(self.run_id, self.pass_id, self.lease_id)
        for changed in self.changed:
            batch.add(changed)
        self.changed.clear()
        held = len(self.playing) + len(self.ready)
        return leases.Report(
            batch,
            occupied=max(self.slots, len(self.playing)),
            room=0 if self.leave_by is not None or (held == 1 and self.holds_suspect) else self.lane.room,
            held=held,
            spent_usd=self.spent_usd,
            may_try_suspect=not held and not self.lane.holds_suspect,
            fatal_error=self.fatal_error,
            leaving=self.leave_by is not None and not self.playing,
        )

    def _fill_slots(self) -> None:
        while self.ready and len(self.playing) < self.slots and self.leave_by is None and self.may_call:
            held = self.ready.popleft()
            self.playing[held] = asyncio.create_task(self._play(held))
            self.changed.add(held)

    async def _play(self, held: Held) -> None:
        keeper, progress = _RowKeeper(self, held), held.progress
        outcome = Work.WAITING
        try:
            if not progress.end_reason:
                target = self.stage.snapshot.models[held.model_index]
                await Player(self.stage, target, progress, keeper, held.case.persona).play()
                keeper.note_step()
            if progress.end_reason and progress.end_reason.status == ResultStatus.COMPLETED:
                await self._judge(held, keeper)
            outcome = Work.DONE
        except Interrupted:
            held.stepped = not held.only_judging
        except FatalError as error:
            self.fatal_error = self.fatal_error or str(error)
            self.wake.set()
        except Exception as error:
            logger.exception("Result %s crashed.", held.id)
            progress.end_reason, outcome = EndReason.WORKER_ERROR, Work.DONE
            progress.error = f"Unexpected {type(error).__name__}. The worker's log has the details."
            held.stepped = True
        finally:
            self._vacate(held, outcome)

    async def _judge(self, held: Held, keeper: Keeper) -> None:
        # One scorer at a time, so that a slot never has more than one call in flight.
        for scorer in self.scoring.scorers(has_items=bool(held.case.scoring_items)):
            if scorer not in held.scored:
                scored = await score(self.stage, self.scoring, scorer, held.case, held.progress, held.reviews, keeper)
                held.judgments.append(scored)
                held.interruptions = 0
                self.changed.add(held)

    def _vacate(self, held: Held, outcome: Work) -> None:
        held.work = outcome
        self.changed.add(held)
        del self.playing[held]
        self._fill_slots()
        # Store at once when the run may be over, or when conversations are ending faster than batches bring new ones.
        if not self.playing or len(self.ready) == self.slots // 4 != 0:
            self.wake.set()

    async def _interrupt(self) -> None:
        self.leave(0)
        if tasks := list(self.playing.values()):
            await asyncio.sleep(0)  # a task that is cancelled before its first step would skip its clean-up
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


class _RowKeeper(Keeper):
    def __init__(self, share: Share, held: Held) -> None:
        self.share, self.held, self.group = share, held, share.run_id

    def before_call(self) -> None:
        if not self.share.may_call:
            raise Interrupted

    def still_owns_call(self) -> bool:
        return self.share.holds_lease

    def spent(self, cost_usd: float) -> None:
        self.share.spent_usd += cost_usd

    def stepped(self) -> None:
        self.note_step()
        if self.share.leave_by is not None and not self.held.progress.end_reason:
            raise Interrupted

    def note_step(self) -> None:
        self.held.stepped, self.held.interruptions = True, 0
        self.share.changed.add(self.held)

    async def store(self) -> None:
        self.held.stepped = True
        self.share.changed.add(self.held)
        stored = asyncio.get_running_loop().create_future()
        self.share.awaiting_store.append(stored)
        self.share.wake.set()
        await stored
