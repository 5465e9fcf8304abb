"""What people do to a run that exists: stop it, retry its failures, judge it again, delete it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Q
from django.db.models.functions import Now
from django.dispatch import receiver

from evalplatform.errors import Conflict
from evalplatform.llm.catalog import dropped_settings, resolve
from evalplatform.operations.models import Operation, Status, stop_requested, stopped
from evalplatform.teams.access import Actor
from runs.ending import halt, locked_run, run_finished
from runs.models import Judgment, Result, ResultStatus, Review, Run, RunCase, Transcript, Work
from runs.planning import require_prices
from runs.request import JudgeChoice
from runs.snapshot import RECORDED, Scoring
from runs.start import begin_operation, begin_pass

__all__ = ["delete_run", "judge_again", "retry_failed", "run_finished", "stop_run"]

_LAST_WRITE_SECONDS = 2


def stop_run(actor: Actor, run: Run) -> None:
    actor.require_edit(run)
    if _stop(run.pk):
        actor.audit("stopped", run)
    run.refresh_from_db()


@receiver(stop_requested)
def _stop_run_of(operation: Operation, **kwargs: Any) -> None:
    for pk in Run.objects.filter(operation=operation).values_list("pk", flat=True):
        _stop(pk)


@receiver(stopped)
def _stop_runs_started_by(operation: Operation, **kwargs: Any) -> None:
    for pk, spent_usd in Run.objects.filter(parent_operation=operation).values_list("pk", "spent_usd"):
        if _stop(pk):  # its handler counts a run's cost only when the run has ended
            Operation.objects.filter(pk=operation.pk).update(cost_usd=F("cost_usd") + spent_usd)


@transaction.atomic
def _stop(pk: int) -> bool:
    run = locked_run(pk)
    if not (run and run.active):
        return False
    halt(run, Status.STOPPED)
    return True


def retry_failed(actor: Actor, run: Run) -> Operation:
    """Play failed results afresh, and ask again for judgments that gave no verdict.

    If the run itself failed, as on a wrong key, what that cancelled is taken up too.
    """
    with _reopened(actor, run, "Retry"):
        if run.local:
            raise Conflict(
                "This run was played by the command line, with keys that are not stored. Run it there again."
            )
        failed_outright = run.status == Status.FAILED
        afresh = run.results.filter(status__in=[ResultStatus.FAILED] + [ResultStatus.CANCELLED] * failed_outright)
        for model in (Review, Judgment, Transcript):
            model.objects.filter(result__in=afresh).delete()
        initial = {field.name: field.db_default for field in Result._meta.concrete_fields if field.has_db_default()}
        retried = afresh.update(**initial)
        unusable = Judgment.objects.filter(judging_pass=run.current_pass).exclude(status="valid")
        unjudged = Q(status=ResultStatus.COMPLETED) if failed_outright else Q(pk__in=unusable.values("result"))
        retried += run.results.filter(unjudged).update(work=Work.WAITING)
        unusable.delete()
        if not retried:
            raise Conflict("Nothing in this run failed.")
        actor.audit("retried", run)
    assert run.operation
    return run.operation


def judge_again(actor: Actor, run: Run, judge: JudgeChoice) -> Operation:
    """Score the saved transcripts in a new pass. The new judge also takes the place of the evaluators' own."""
    with _reopened(actor, run, "Judge again"):
        target = resolve(actor, judge.model, "judge")
        if run.budget_usd is not None:
            require_prices([target])
        earlier = run.current_pass
        assert earlier
        ratings = judge.ratings if "ratings" in judge.model_fields_set else earlier.scoring.ratings
        evaluators = [evaluator.model_copy(update={"judge": target}) for evaluator in earlier.scoring.evaluators]
        scoring = Scoring(
            judge=target,
            instructions=judge.instructions,
            ratings=ratings or run.workflow_id is not None,
            evaluators=evaluators,
        )
        if not scoring.scorers(has_items=run.cases.filter(item_count__gt=0).exists()):
            raise Conflict("This run has no scoring items and no evaluators. Turn on ratings to judge it.", "ratings")
        if not run.results.filter(status=ResultStatus.COMPLETED).update(work=Work.WAITING, interruptions=0):
            raise Conflict("This run has no completed conversation to judge.")
        begin_pass(run, scoring)
        _carry_recorded_scores(earlier.pk, run.current_pass_id)
        run.warnings = list(dict.fromkeys([*run.warnings, *dropped_settings(target)]))
        run.local = False
        actor.audit("judged again", run, target.label)
    assert run.operation
    return run.operation


@transaction.atomic
def delete_run(actor: Actor, run: Run) -> None:
    actor.require_edit(run)
    if current := locked_run(run.pk):
        halt(current, Status.STOPPED)
    # Django's own cascade would load every row.
    for rows in (
        *(model.objects.filter(result__run=run) for model in (Review, Judgment, Transcript)),
        Result.objects.filter(run=run),
        RunCase.objects.filter(run=run),
    ):
        rows._raw_delete(rows.db)
    run.delete()


@contextmanager
def _reopened(actor: Actor, run: Run, title: str) -> Iterator[None]:
    """Hands an ended run back to the workers, once the block has marked the results that need them."""
    actor.require_edit(run)
    deadline = time.monotonic() + _LAST_WRITE_SECONDS
    while not run.active and run.leases.filter(expires_at__gt=Now()).exists() and time.monotonic() < deadline:
        time.sleep(0.05)  # the workers of a run that was just stopped are storing what they have
    with transaction.atomic():
        locked_run(run.pk)
        run.refresh_from_db()
        if run.active:
            raise Conflict("This run is still going. Wait for it to end, or stop it.")
        run.leases.all().delete()
        run.results.filter(lease_id__isnull=False).update(lease_id=None)
        yield
        begin_operation(actor, run, f"{title}: {run}")
        run.status, run.error, run.finished_at, run.spent_usd = Status.PENDING, "", None, 0
        run.revision += 1
        run.save()


def _carry_recorded_scores(from_pass: int, to_pass: int | None) -> None:
    columns = ", ".join(
        str(field.column) for field in Judgment._meta.concrete_fields if field.name not in ("id", "judging_pass")
    )
    table = Judgment._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} (judging_pass_id, {columns}) "
            f"SELECT %s, {columns} FROM {table} WHERE judging_pass_id = %s AND scorer = %s",
            [to_pass, from_pass, RECORDED],
        )
