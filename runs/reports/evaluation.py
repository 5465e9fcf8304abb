"""The evaluation object, which the API returns and `evalplatform run --json` prints."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from evalplatform.operations.jobs import NO_WORKER, live_workers
from evalplatform.operations.models import Status
from runs.models import Run
from runs.reports.baselines import baseline_verdicts
from runs.reports.comparison import ComparisonVerdict
from runs.reports.figures import Summary
from runs.reports.summary import summaries


class Evaluation(Summary):
    id: int
    display_name: str
    kind: Run.Kind
    status: Status
    error: str | None
    warnings: list[str]
    agent_id: int | None
    agent_version_id: int | None
    workflow_id: int | None
    operation_id: int | None
    budget_usd: float | None
    cost_usd: float | None
    created_at: datetime
    finished_at: datetime | None
    baseline_comparisons: list[ComparisonVerdict] | None = Field(
        None, description="Each model against the agent's pinned baseline. Null in lists."
    )


def evaluation(run: Run) -> Evaluation:
    [presented] = evaluations([run])
    presented.baseline_comparisons = baseline_verdicts(run)
    return presented


def evaluations(runs: Sequence[Run]) -> list[Evaluation]:
    waiting = {run.pk for run in runs if run.active and not run.local}
    unattended = waiting if waiting and not live_workers("runs") else set()
    figures = summaries(runs)
    return [_evaluation(run, figures[run.pk], [NO_WORKER] * (run.pk in unattended)) for run in runs]


def _evaluation(run: Run, summary: Summary, warnings: list[str]) -> Evaluation:
    return Evaluation(
        id=run.pk,
        display_name=run.display_name,
        kind=Run.Kind(run.kind),
        status=Status(run.status),
        error=run.error or None,
        warnings=run.warnings + warnings,
        agent_id=run.agent_id,
        agent_version_id=run.version_id,
        workflow_id=run.workflow_id,
        operation_id=run.operation_id,
        budget_usd=run.budget_usd,
        cost_usd=summary.cost.total,
        created_at=run.created_at,
        finished_at=run.finished_at,
        **{name: getattr(summary, name) for name in Summary.model_fields},
    )
