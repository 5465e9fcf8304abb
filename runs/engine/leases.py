"""How workers share a run through the database. Each function is one transaction under the run's row lock."""

import math
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

from evalplatform.bulk import id_list
from evalplatform.operations.database import lease_end
from evalplatform.operations.models import ACTIVE, Operation, Status
from runs.ending import cancel_unfinished, finish_if_done, halt, locked_run, unfinished
from runs.engine.rows import Batch, Held, read_held
from runs.models import EndReason, Lease, Result, ResultStatus, Run, Work

# After this many interruptions without progress a result is tried alone, and after one more it fails.
SUSPECT = 3
_ABANDONED_LOCAL_RUN = timedelta(minutes=2)


@dataclass
class Report:
    """What a worker tells the database."""

    batch: Batch
    occupied: int  # slots that it may be using right now
    room: int  # the most slots that it would take
    held: int  # results that it is playing or has ready
    spent_usd: float
    may_try_suspect: bool
    fatal_error: str = ""
    keep_only: list[int] | None = None  # after an outage: the results that it knows it holds
    leaving: bool = False


@dataclass
class Grant:
    """What the database tells the worker."""

    slots: int = 0
    claimed: list[Held] = field(default_factory=list)
    budget_left_usd: float = math.inf
    run_ended: bool = False
    lease_ended: bool = False


def runs_needing_workers(runs: QuerySet[Run]) -> list[int]:
    waiting = Result.objects.filter(run=OuterRef("pk"), work__gt=Work.DONE, lease_id=None)
    needing = []
    for pk, parallel_runs in runs.filter(Exists(waiting), status__in=ACTIVE).values_list("pk", "parallel_runs"):
        if Lease.objects.filter(run=pk).count() < parallel_runs:
            needing.append(pk)
    return needing


@transaction.atomic
def join(run_id: int) -> Lease | None:
    run = locked_run(run_id)
    if not (run and run.active) or run.leases.count() >= run.parallel_runs:
        return None
    if run.status == Status.PENDING:
        Run.objects.filter(pk=run_id).update(status=Status.RUNNING)
        Operation.objects.filter(pk=run.operation_id or 0, status=Status.PENDING).update(status=Status.RUNNING)
    return Lease.objects.create(run=Run.objects.select_related("current_pass").get(pk=run_id), expires_at=lease_end())


@transaction.atomic
def exchange(report: Report) -> Grant:
    """Store a batch, renew the lease, and take more results."""
    batch = report.batch
    run = locked_run(batch.run_id)
    leases = list(Lease.objects.filter(run=batch.run_id).order_by("pk"))
    lease = next((lease for lease in leases if lease.pk == batch.lease_id), None)
    if not (run and lease):
        return Grant(lease_ended=True)
    _record(run, lease, report)
    grant = Grant(budget_left_usd=(run.budget_usd or math.inf) - run.spent_usd, run_ended=not run.active)
    if run.active and not report.leaving:
        grant.slots = min(report.room, _fair_share(run, lease, leases))
        # Twice the slots, so that a conversation which ends is replaced without waiting for the database.
        grant.claimed = _claim(batch, 2 * grant.slots - report.held, report)
    if report.leaving or not (report.held or grant.claimed or (run.active and not grant.slots)):
        _release(_leased(lease))
        lease.delete()
        finish_if_done(run)
        grant.lease_ended = True
    else:
        slots = max(grant.slots, report.occupied)
        Lease.objects.filter(pk=lease.pk).update(slots=slots, spent_usd=report.spent_usd, expires_at=lease_end())
    return grant


def take_back_lapsed(own_leases: list[int]) -> None:
    lapsed = Lease.objects.filter(expires_at__lt=Now()).exclude(pk__in=own_leases).exclude(run__local=True)
    for pk, run_id in lapsed.values_list("pk", "run"):
        with transaction.atomic():
            run = locked_run(run_id)
            if run and (lease := lapsed.filter(pk=pk).first()):
                _take_back(run, lease)
    long_ago = Now() - _ABANDONED_LOCAL_RUN
    abandoned = Run.objects.filter(status__in=ACTIVE, local=True, created_at__lt=long_ago)
    for pk in abandoned.exclude(leases__expires_at__gt=long_ago).values_list("pk", flat=True):
        fail(pk, "The command that was playing this run ended before it had finished.")


@transaction.atomic
def fail(run_id: int, error: str) -> None:
    if run := locked_run(run_id):
        halt(run, Status.FAILED, error)


def _record(run: Run, lease: Lease, report: Report) -> None:
    report.batch.write()
    if report.keep_only is not None:
        _release(_leased(lease).exclude(pk__in=id_list(report.keep_only)))
    if report.batch or report.spent_usd != lease.spent_usd:
        run.spent_usd += report.spent_usd - lease.spent_usd
        Run.objects.filter(pk=run.pk).update(spent_usd=run.spent_usd, revision=F("revision") + 1)
    if not run.active:
        cancel_unfinished(run)
    elif report.fatal_error:
        halt(run, Status.FAILED, report.fatal_error)
    elif run.over_budget and unfinished(run.pk).exists():
        halt(run, Status.STOPPED, f"The budget of ${run.budget_usd:g} is spent.")


def _fair_share(run: Run, lease: Lease, leases: list[Lease]) -> int:
    share, left_over = divmod(run.parallel_runs, len(leases))
    free = run.parallel_runs - sum(other.slots for other in leases if other != lease)
    return min(share + (leases.index(lease) < left_over), free)


def _claim(batch: Batch, wanted: int, report: Report) -> list[Held]:
    if wanted <= 0:
        return []
    waiting = unfinished(batch.run_id).filter(lease_id=None).order_by("pk").values_list("pk", flat=True)
    ids = list(waiting.filter(interruptions__lt=SUSPECT)[:wanted])
    if not ids and report.may_try_suspect:
        ids = list(waiting[:1])
    if not ids:
        return []
    Result.objects.filter(pk__in=id_list(ids)).update(lease_id=batch.lease_id)
    return read_held(ids, batch.pass_id)


def _take_back(run: Run, lease: Lease) -> None:
    _leased(lease).filter(interruptions__gte=SUSPECT).update(
        status=ResultStatus.FAILED,
        end_reason=EndReason.WORKER_ERROR,
        error="Its worker died each time it was tried, the last time with no other result of this run beside it.",
        work=Work.DONE,
        lease_id=None,
    )
    _release(_leased(lease), interruptions=F("interruptions") + 1)
    lease.delete()
    Run.objects.filter(pk=run.pk).update(revision=F("revision") + 1)
    finish_if_done(run)


def _leased(lease: Lease) -> QuerySet[Result]:
    return unfinished(lease.run_id).filter(lease_id=lease.pk)


def _release(results: QuerySet[Result], **columns: Combinable) -> None:
    results.filter(status=ResultStatus.RUNNING).update(status=ResultStatus.QUEUED)
    results.update(lease_id=None, work=Work.WAITING, **columns)
