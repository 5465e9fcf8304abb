"""Running a configuration on some cases from inside an operation, unless that has been measured already."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from evalplatform import limits
from evalplatform.agents.models import AgentVersion
from evalplatform.bulk import unparsed
from evalplatform.errors import Refused
from evalplatform.operations.jobs import Job
from evalplatform.operations.models import Status
from evalplatform.values import Value
from judging.statistics.averages import enough_valid
from runs.ending import unfinished
from runs.evolution.bench import Bench, Entrant
from runs.evolution.pool import PoolCase
from runs.evolution.proposing import holding
from runs.models import Run
from runs.reports.figures import known_sum
from runs.reports.metrics import metrics_of, pick_metric, shown_pass
from runs.reports.pairing import Contender, RunRows
from runs.snapshot import Snapshot
from runs.start import FrozenCase, create_run, queue_results

_POLL_SECONDS = 0.1
_REUSED_FOR = timedelta(days=7)  # providers change what a model's name stands for
_RUNS_SEARCHED = 100


class OutOfBudget(Refused):
    pass


class Measured(Value):
    run_id: int
    model: int = 0


@dataclass
class Measurer:
    """It takes one run at a time, so that `parallelRuns` and the budget hold for the operation as a whole.

    It finds the runs that the operation has already started, so a handler resumes by asking for the same again.
    """

    job: Job
    bench: Bench
    reused_kinds: Sequence[Run.Kind] = (Run.Kind.DRAFT_CHECK,)
    other_cost_usd: float | None = 0  # of the operation's own calls
    barred_run_ids: Sequence[int] = ()

    async def measure(self, entrant: Entrant, cases: Sequence[PoolCase], title: str, keep_usd: float = 0) -> Measured:
        """`keep_usd` of the budget is left for later."""
        frozen = [case.under(entrant.config) for case in cases]
        name = f"{entrant.name} on {title}"
        measured = await self.job.db(self._find, entrant.snapshot, frozen)
        measured = measured or await self.job.db(self._start, entrant, frozen, name, keep_usd)
        try:
            reported = None
            while (progress := await self.job.db(self._progress, measured.run_id)) is not None:
                if progress != reported:
                    await self.job.report(f"{name}: {progress}")
                reported = progress
                await asyncio.sleep(_POLL_SECONDS)
        except Refused:
            await self.count_cost()
            raise
        await self.count_cost()
        return measured

    async def count_cost(self) -> None:
        self.job.meter.cost_usd = await self.job.db(self._cost_usd)
        await self.job.db(self.job.row.update, cost_usd=self.job.meter.cost_usd)

    def budget_left_usd(self) -> float | None:
        if self.bench.budget_usd is None:
            return None
        spent = Run.objects.filter(parent_operation=self.job.operation).values_list("spent_usd", flat=True)
        return self.bench.budget_usd - sum(spent) - (self.other_cost_usd or 0)

    def out_of_budget(self) -> OutOfBudget:
        return OutOfBudget(f"The budget of ${self.bench.budget_usd:g} is spent.")

    def _cost_usd(self) -> float | None:
        runs = Run.objects.filter(parent_operation=self.job.operation)
        return known_sum([self.other_cost_usd, *runs.values_list("operation__cost_usd", flat=True)])

    def _find(self, snapshot: Snapshot, cases: list[FrozenCase]) -> Measured | None:
        wanted = Q(parent_operation=self.job.operation)
        if not snapshot.is_live:  # else the services may have changed
            wanted |= Q(
                kind__in=self.reused_kinds, status=Status.COMPLETED, created_at__gt=timezone.now() - _REUSED_FOR
            )
        runs = Run.objects.filter(wanted, agent=self.job.operation.agent_id).select_related("current_pass")
        for run in runs.exclude(pk__in=self.barred_run_ids).order_by("-pk")[:_RUNS_SEARCHED]:
            model = _model_with(run.snapshot, snapshot)
            same_scoring = shown_pass(run).scoring.stored() == self.bench.scoring.stored()
            if model is None or not same_scoring or not _covers(run, cases):
                continue
            if run.parent_operation_id == self.job.operation.pk or self._is_usable(Contender(run, model), cases):
                return Measured(run_id=run.pk, model=model)
        return None

    def _is_usable(self, contender: Contender, cases: list[FrozenCase]) -> bool:
        metric = pick_metric(metrics_of(contender.run), self.bench.metric)
        side = RunRows(contender.run, [case.fingerprint for case in cases]).trials(contender, metric, None).side
        return enough_valid(side.valid, side.total)

    def _start(self, entrant: Entrant, cases: list[FrozenCase], name: str, keep_usd: float) -> Measured:
        job, bench, left = self.job, self.bench, self.budget_left_usd()
        if left is not None and left <= keep_usd:
            raise self.out_of_budget()
        with holding(job):
            if not (agent := job.operation.agent):
                raise Refused("The agent has been deleted.")
            job.actor.require_edit(agent)
            run = create_run(
                job.actor,
                entrant.snapshot,
                bench.scoring,
                cases,
                display_name=name[: limits.NAME_LENGTH],
                kind=Run.Kind.DRAFT_CHECK,
                agent=agent,
                version=AgentVersion.objects.filter(pk=entrant.version_id or 0).first(),
                parent_operation=job.operation,
                warnings=bench.warnings,
                parallel_runs=bench.parallel_runs,
                budget_usd=None if left is None else left - keep_usd,
            )
            run.total = queue_results(run)
            run.save(update_fields=["total"])
        return Measured(run_id=run.pk)

    def _progress(self, run_id: int) -> str | None:
        """None once the run has completed."""
        if not (run := Run.objects.defer("stored_snapshot", "stored_request").filter(pk=run_id).first()):
            raise Refused("One of its runs was deleted.")
        if run.active:
            return f"{run.total - unfinished(run_id).count():,} of {run.total:,} results"
        if run.status == Status.FAILED:
            raise Refused(f"The run “{run}” failed: {run.error}")
        if run.status == Status.STOPPED:
            raise self.out_of_budget() if run.over_budget else Refused(f"The run “{run}” was stopped.")
        return None


def _model_with(played: Snapshot, wanted: Snapshot) -> int | None:
    """Which of a run's models was played exactly as `wanted` would be."""
    alone = [played.model_copy(update={"models": [model]}).stored() for model in played.models]
    return alone.index(wanted.stored()) if wanted.stored() in alone else None


def _covers(run: Run, cases: list[FrozenCase]) -> bool:
    wanted = {(case.fingerprint, case.stored_content) for case in cases}
    rows = run.cases.filter(fingerprint__in=[case.fingerprint for case in cases])
    return wanted <= set(rows.values_list("fingerprint", unparsed("stored_content")))
