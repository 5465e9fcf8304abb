"""How a run ends. Callers hold the run's row lock, which every change to a run's results takes first."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal

from evalplatform.operations.models import ACTIVE, Operation, Status
from runs.models import EndReason, Judgment, Result, ResultStatus, Run, Work

# Sent with `run` after the commit that ended it, whichever way.
run_finished = Signal()

UNENDED = (ResultStatus.QUEUED, ResultStatus.RUNNING)


def locked_run(pk: int) -> Run | None:
    return Run.objects.select_for_update(no_key=True).defer("stored_snapshot", "stored_request").filter(pk=pk).first()


def unfinished(run_id: int) -> QuerySet[Result]:
    return Result.objects.filter(run_id=run_id, work__gt=Work.DONE)


def cancel_unfinished(run: Run) -> None:
    """A result keeps its lease, so that its worker may still store the steps and judgments it has."""
    reason = EndReason.BUDGET if run.over_budget else EndReason.STOPPED
    unfinished(run.pk).filter(status__in=UNENDED).update(status=reason.status, end_reason=reason, work=Work.DONE)
    unfinished(run.pk).update(work=Work.DONE)


def halt(run: Run, status: Status, error: str = "") -> None:
    if run.active:
        cancel_unfinished(run)
        _finish(run, status, status, error)


def finish_if_done(run: Run) -> None:
    if run.active and not unfinished(run.pk).exists():
        # Judging a stopped run again does not make it whole.
        whole = not run.results.filter(status=ResultStatus.CANCELLED).exists()
        _finish(run, Status.COMPLETED if whole else Status.STOPPED, Status.COMPLETED)


def _finish(run: Run, status: Status, operation_status: Status, error: str = "") -> None:
    run.status, run.error = status, error
    Run.objects.filter(pk=run.pk).update(status=status, error=error, finished_at=Now(), revision=F("revision") + 1)
    Operation.objects.filter(pk=run.operation_id or 0, status__in=ACTIVE).update(
        status=operation_status,
        error=error,
        cost_usd=None if _has_unknown_cost(run) else run.spent_usd,
        finished_at=Now(),
    )
    transaction.on_commit(lambda: run_finished.send(Run, run=Run.objects.get(pk=run.pk)), robust=True)


def _has_unknown_cost(run: Run) -> bool:
    known = run.results.filter(model_cost_usd__isnull=False, user_cost_usd__isnull=False, tools_cost_usd__isnull=False)
    return (
        known.count() < run.total or Judgment.objects.filter(judging_pass=run.current_pass_id, cost_usd=None).exists()
    )
