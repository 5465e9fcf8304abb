"""How far runs have come. These counts are always live."""

from collections import Counter
from collections.abc import Iterable

from django.db.models import Count

from runs.models import Result, ResultStatus, Run, Work
from runs.reports.figures import Progress


def progress(run: Run) -> Progress:
    return progress_of([run])[run.pk]


def progress_of(runs: Iterable[Run]) -> dict[int, Progress]:
    counts: dict[int, Counter[str]] = {run.pk: Counter() for run in runs}
    groups = Result.objects.filter(run__in=counts).values_list("run", "status", "work").annotate(Count("pk"))
    for run_id, status, work, count in groups:
        counts[run_id].update({"total": count, status: count})
        if status == ResultStatus.COMPLETED and work != Work.DONE:
            counts[run_id]["judging"] += count
    return {run_id: Progress(**count) for run_id, count in counts.items()}
