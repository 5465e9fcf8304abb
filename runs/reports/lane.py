"""Keeps the stored reports up to date, so that neither a page nor a run waits while one is worked out."""

import time
from contextlib import suppress

from django.db import IntegrityError
from django.db.models import F, IntegerField, Q
from django.db.models.functions import Coalesce, Now

from evalplatform.operations.lane import Lane
from evalplatform.operations.models import ACTIVE
from runs.models import Run, StoredReport
from runs.reports.summary import LARGE_RUN, refresh_interval, store_report

_LOOK_SECONDS = 1


class ReportLane(Lane):
    name = "reports"
    next_look = 0.0

    async def poll(self) -> bool:
        if time.monotonic() >= self.next_look and not self.tasks:
            self.next_look = time.monotonic() + _LOOK_SECONDS
            if run := await self.db(claim_outdated):
                self.spawn(run.pk, self._refresh(run))
                return True
        return False

    async def _refresh(self, run: Run) -> None:
        with suppress(IntegrityError):  # the run was deleted meanwhile
            await self.db(store_report, run)
        self.next_look = 0

    async def wind_down(self) -> None:
        """Nothing is held: a report that was not stored falls due again by itself."""
        for task in self.tasks.values():
            task.cancel()


def claim_outdated() -> Run | None:
    """A run whose stored report is out of date. Other workers leave it alone for its refresh interval."""
    runs = Run.objects.filter(~Q(status__in=ACTIVE) | Q(total__gte=LARGE_RUN), current_pass__isnull=False).alias(
        stored=Coalesce("current_pass__stored_report__revision", -1, output_field=IntegerField()),
        due=Coalesce("current_pass__stored_report__due_at", Now()),
    )
    if not (run := runs.exclude(stored=F("revision")).filter(due__lte=Now()).order_by("due", "-pk").first()):
        return None
    with suppress(IntegrityError):
        StoredReport.objects.get_or_create(judging_pass_id=run.current_pass_id)
    due = StoredReport.objects.filter(judging_pass=run.current_pass_id, due_at__lte=Now())
    return run if due.update(due_at=Now() + refresh_interval(run)) else None
