"""A run's report, without working it out more often than needed. Reading one never writes to the database."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.core.cache import cache
from django.db.models import Count, Max
from django.db.models.functions import Now
from django.dispatch import receiver
from django.utils import timezone

from runs.ending import run_finished
from runs.models import JudgingPass, Review, Run, StoredReport
from runs.reports.figures import Report, Summary
from runs.reports.metrics import shown_pass
from runs.reports.progress import progress, progress_of
from runs.reports.tally import build_report

KEPT_SECONDS = 3600
# While a run of this size is active, its revision changes faster than its report can be worked out.
LARGE_RUN = 10_000
_RESULTS_PER_SECOND_OF_LAG = 5_000


def report(run: Run, judging_pass: JudgingPass | None = None) -> Report:
    """Of the newest judging pass unless another is given."""
    judging_pass = shown_pass(run, judging_pass)
    stored = StoredReport.objects.filter(judging_pass=judging_pass).first()
    if stored and stored.summary and _holds(stored, run):
        figures = Report.model_validate(stored.summary | stored.breakdown)
    else:
        figures = _remembered(run, judging_pass)
    return figures.model_copy(update={"progress": progress(run)}) if run.active else figures


def summaries(runs: Sequence[Run]) -> dict[int, Summary]:
    """By run id, for a list of runs."""
    stored = StoredReport.objects.defer("breakdown").in_bulk([run.current_pass_id for run in runs])
    live = progress_of([run for run in runs if run.active])
    found: dict[int, Summary] = {}
    for run in runs:
        row = stored.get(run.current_pass_id)
        figures = Summary.model_validate(row.summary) if row and _holds(row, run) else _remembered(run)
        found[run.pk] = figures.model_copy(update={"progress": live[run.pk]}) if run.active else figures
    return found


def refresh_interval(run: Run) -> timedelta:
    """About twenty times as long as working out its report takes."""
    return timedelta(seconds=2 + run.total // _RESULTS_PER_SECOND_OF_LAG)


def _may_lag(run: Run) -> bool:
    return run.active and run.total >= LARGE_RUN


def _holds(stored: StoredReport, run: Run) -> bool:
    if stored.revision == run.revision:
        return True
    return bool(_may_lag(run) and stored.read_at and timezone.now() - stored.read_at < 2 * refresh_interval(run))


def expire_reports(run: Run) -> None:
    """After a change that must show at once, even where the workers' progress may lag."""
    StoredReport.objects.filter(judging_pass__run=run).update(read_at=None, due_at=Now())


@receiver(run_finished)
def _store_when_finished(run: Run, **kwargs: Any) -> None:
    if run.total < LARGE_RUN:
        store_report(run)
    else:
        # The sender is a request, or the thread that renews a worker's leases. Neither can wait for seconds.
        expire_reports(run)


def store_report(run: Run) -> None:
    # The revision was read before the rows, so a change in between only makes the stored report count as old.
    read_at = timezone.now()
    breakdown = build_report(run, shown_pass(run)).model_dump(by_alias=False)
    summary = {name: breakdown.pop(name) for name in Summary.model_fields}
    columns = {"revision": run.revision, "read_at": read_at, "summary": summary, "breakdown": breakdown}
    if not run.active:
        columns |= {"due_at": Now(), "read_at": None}  # so that it does not outlast a retry
    StoredReport.objects.update_or_create(judging_pass_id=run.current_pass_id, defaults=columns)


def state_key(run: Run) -> str:
    """Changes whenever anything worked out from the run's rows may change."""
    return f"{run.pk}:{run.created_at.timestamp()}:{run.status}:{run.current_pass_id}:{run.revision}"


def _lagging_key(run: Run) -> str:
    """Changes with what people do to the run, but not with its workers' progress."""
    reviews = Review.objects.filter(result__run=run).aggregate(count=Count("pk"), latest=Max("updated_at"))
    latest = reviews["latest"] and reviews["latest"].timestamp()
    return f"{run.pk}:{run.created_at.timestamp()}:active:{run.operation_id}:{reviews['count']}:{latest}"


def _remembered(run: Run, judging_pass: JudgingPass | None = None) -> Report:
    key, seconds = state_key(run), float(KEPT_SECONDS)
    if _may_lag(run):
        key, seconds = _lagging_key(run), refresh_interval(run).total_seconds()
    key = f"report:{key}:{judging_pass.pk if judging_pass else run.current_pass_id}"
    if (known := cache.get(key)) is None:
        known = build_report(run, shown_pass(run, judging_pass))
        cache.set(key, known, seconds)
    return known
