"""A run's report, without working it out more often than needed. Reading one never writes to the database."""

from collections.abc import Sequence
from contextlib import closing, suppress
from threading import Thread
from typing import Any

from django.core.cache import cache
from django.db import IntegrityError, connection
from django.dispatch import receiver

from runs.ending import run_finished
from runs.models import JudgingPass, Run, StoredReport
from runs.reports.figures import Report, Summary
from runs.reports.metrics import shown_pass
from runs.reports.progress import progress, progress_of
from runs.reports.tally import build_report

KEPT_SECONDS = 3600
# While a run of this size is active, its revision changes faster than its report can be worked out.
_LARGE_RUN = 10_000
_RESULTS_PER_SECOND_OF_LAG = 5_000


def report(run: Run, judging_pass: JudgingPass | None = None) -> Report:
    """Of the newest judging pass unless another is given."""
    judging_pass = shown_pass(run, judging_pass)
    if run.active:
        return _remembered(run, judging_pass).model_copy(update={"progress": progress(run)})
    if stored := StoredReport.objects.filter(judging_pass=judging_pass, revision=run.revision).first():
        return Report.model_validate(stored.summary | stored.breakdown)
    return _remembered(run, judging_pass)


def summaries(runs: Sequence[Run]) -> dict[int, Summary]:
    """By run id, for a list of runs."""
    stored = StoredReport.objects.defer("breakdown").in_bulk([run.current_pass_id for run in runs])
    live = progress_of([run for run in runs if run.active])
    found: dict[int, Summary] = {}
    for run in runs:
        row = stored.get(run.current_pass_id)
        if run.active:
            found[run.pk] = _remembered(run).model_copy(update={"progress": live[run.pk]})
        elif row and row.revision == run.revision:
            found[run.pk] = Summary.model_validate(row.summary)
        else:
            found[run.pk] = _remembered(run)
    return found


@receiver(run_finished)
def _store_when_finished(run: Run, **kwargs: Any) -> None:
    if run.total < _LARGE_RUN:
        store_report(run)
    else:
        # The sender is a request, or the thread that renews a worker's leases. Neither can wait for seconds.
        Thread(target=_store_apart, args=[run], name="report").start()


def _store_apart(run: Run) -> None:
    with closing(connection), suppress(IntegrityError):  # the run was deleted meanwhile
        store_report(run)


def store_report(run: Run) -> None:
    # The revision was read before the rows, so a change in between only makes the stored report count as old.
    if run.active:
        return
    breakdown = build_report(run, shown_pass(run)).model_dump(by_alias=False)
    summary = {name: breakdown.pop(name) for name in Summary.model_fields}
    columns = {"revision": run.revision, "summary": summary, "breakdown": breakdown}
    StoredReport.objects.update_or_create(judging_pass_id=run.current_pass_id, defaults=columns)


def state_key(run: Run) -> str:
    """Changes whenever anything worked out from the run's rows may change."""
    return f"{run.pk}:{run.created_at.timestamp()}:{run.status}:{run.current_pass_id}:{run.revision}"


def _remembered(run: Run, judging_pass: JudgingPass | None = None) -> Report:
    key, seconds = state_key(run), KEPT_SECONDS
    if run.active and run.total >= _LARGE_RUN:
        key, seconds = f"{run.pk}:active:{run.operation_id}", 2 + run.total // _RESULTS_PER_SECOND_OF_LAG
    key = f"report:{key}:{judging_pass.pk if judging_pass else run.current_pass_id}"
    if (known := cache.get(key)) is None:
        known = build_report(run, shown_pass(run, judging_pass))
        cache.set(key, known, seconds)
    return known
