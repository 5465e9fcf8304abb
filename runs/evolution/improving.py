"""Improving an agent in rounds. The outcome is at most a draft: publishing is for a person."""

from collections.abc import Sequence

from django.db import transaction
from pydantic import Field

from evalplatform.agents.models import Agent, AgentVersion
from evalplatform.agents.versions import discard_draft
from evalplatform.errors import Refused
from evalplatform.llm.caller import Meter
from evalplatform.llm.errors import ModelError
from evalplatform.llm.structured import UnusableReply
from evalplatform.operations.jobs import Job, start_operation
from evalplatform.operations.models import Operation
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject, Value
from judging.items import counted
from runs.evolution.asking import Rewrite, ask_for_rewrite
from runs.evolution.bench import MOST_CASES, Bench, BenchChoice, Entrant, Setup, scorable
from runs.evolution.checking import CheckPlan, Findings, carry_out, store_check
from runs.evolution.dossier import compile_dossier
from runs.evolution.evidence import Evidence
from runs.evolution.measuring import Measured, Measurer, OutOfBudget
from runs.evolution.parts import parts_of, whole_text
from runs.evolution.pool import wording
from runs.evolution.proposing import Writer, WriterChoice, after, holding, store_proposal
from runs.evolution.repeats import find_repeats
from runs.evolution.rounds import Progress, Round, cost_per_case, failures_in, gain_over, score_of
from runs.evolution.seen import Origin, Seen, unseen
from runs.evolution.splits import Splits, split
from runs.models import DraftCheck, Improvement, Run
from runs.planning import require_prices
from runs.reports.figures import known_sum

MOST_ROUNDS = 10
_RESERVE = 1.25  # times what the final figure should cost


class ImproveRequest(BenchChoice, WriterChoice):
    rounds: int = Field(3, ge=1, le=MOST_ROUNDS, description="The most that it may take.")
    max_cases: int = Field(150, ge=1, le=MOST_CASES, description="In the three splits together.")


class _Plan(Value):
    bench: Bench
    writer: Writer
    splits: Splits
    origin: Origin
    rewrites: list[Rewrite] = Field(default_factory=list)  # one for each round
    seen: Seen = Field(default_factory=Seen)
    note: str = ""
    writer_cost_usd: float | None = 0


def start_improving(actor: Actor, agent: Agent, request: ImproveRequest) -> Operation:
    actor.require_edit(agent)
    writer, setup = Writer.of(actor, request), Setup(actor, agent, request, Origin())
    bench = setup.bench(setup.pool)
    if request.budget_usd is not None:
        require_prices([writer.target])
    splits = split(scorable(setup.pool, bench)[: request.max_cases], wording(whole_text(agent.config)))
    origin = Origin(run_id=setup.source and setup.source.pk, metric=bench.metric)
    tested = bench.production.snapshot.models[0]
    if setup.source and tested.spec in (specs := [model.spec for model in setup.source.snapshot.models]):
        origin.model = specs.index(tested.spec)
    progress = Progress(
        model=writer.target.label,
        tested_model=tested.label,
        max_rounds=request.rounds,
        budget_usd=request.budget_usd,
        splits={name: len(cases) for name, cases in splits},
    )
    with transaction.atomic():
        operation = start_operation(actor, improve, f"Improve “{agent}”", {}, agent=agent)
        improvement = Improvement.objects.create(
            agent=agent,
            base=setup.production,
            operation=operation,
            stored_progress=progress.stored(),
            stored_plan=_Plan(bench=bench, writer=writer, splits=splits, origin=origin).stored(),
        )
        operation.result, operation.result_url = {"improvementId": improvement.pk}, improvement.get_absolute_url()
        operation.save(update_fields=["result", "result_url"])
        actor.audit("started", improvement)
    return operation


async def improve(job: Job) -> JsonObject:
    if not (row := await job.db(Improvement.objects.filter(operation=job.operation).first)):
        raise Refused("The agent has been deleted.")
    if row.stored_plan:
        await _Search(job, row).run()
    return {"improvementId": row.pk, "draftId": row.draft_id}


class _Search:
    """It saves after every model call and every decision, so another worker takes it up without repeating one."""

    def __init__(self, job: Job, row: Improvement) -> None:
        self.job, self.row = job, row
        self.plan, self.progress = _Plan.model_validate(row.stored_plan), Progress.model_validate(row.stored_progress)
        self.bench, self.splits = self.plan.bench, self.plan.splits
        # The splits do not depend on any result, so an evaluation is as fair a measure of production as a new run.
        kinds = [Run.Kind.DRAFT_CHECK, Run.Kind.EVALUATION]
        self.measurer = Measurer(job, self.bench, kinds, self.plan.writer_cost_usd)
        self.case_cost_usd = 0.0  # as last measured

    async def run(self) -> None:
        try:
            while not self.progress.ended_because:
                self.progress.ended_because = await self._round()
                await self.job.db(self._save)
        except OutOfBudget:
            self.progress.ended_because = "The budget allows no further round."
        except (ModelError, UnusableReply) as error:
            if not self.row.draft_id:
                raise
            # What the earlier rounds found still deserves its final figure.
            self.progress.ended_because = f"{self.progress.model} gave no further proposal: {error}"
        await self.job.db(self._save)
        if self.row.draft_id:
            await self.job.db(self._begin_final_check)
            await carry_out(self.job, self.measurer)
        await self.measurer.count_cost()
        await self.job.db(self._save, finished=True)

    @property
    def reserve_usd(self) -> float:
        """For running the draft and production on the test split."""
        return _RESERVE * 2 * len(self.splits.test) * self.case_cost_usd

    @property
    def kept(self) -> list[Rewrite]:
        return [rewrite for rewrite, each in zip(self.plan.rewrites, self.progress.rounds, strict=True) if each.kept]

    @property
    def best(self) -> Entrant:
        kept = [each.number for each in self.progress.rounds if each.kept]
        return self._candidate(kept[-1], self.kept) if kept else self.bench.production

    def _candidate(self, number: int, rewrites: Sequence[Rewrite]) -> Entrant:
        return self.bench.production.reworded(f"Candidate {number}", after(self.bench.production.config, rewrites))

    async def _round(self) -> str | None:
        """Says why there is no further round, if there is none."""
        rounds = self.progress.rounds
        awaits_validation = rounds and rounds[-1].kept is None
        if not awaits_validation and (reason := await self._begin_round()):
            return reason
        current = rounds[-1]
        incumbent = await self._measure(self.best, "validation")
        candidate = self._candidate(current.number, [*self.kept, self.plan.rewrites[-1]])
        challenger = await self._measure(candidate, "validation")
        scores = await self.job.db(gain_over, challenger, incumbent, self.splits.validation, self.bench.metric)
        current.run_id = challenger.run_id
        if scores:
            score, current.gain = scores
            current.score, current.interval = score.mean, score.interval
        current.kept = current.gain is not None and current.gain > 0
        if current.kept:
            await self.job.db(self._keep)
        return None

    async def _begin_round(self) -> str | None:
        progress, splits, metric = self.progress, self.splits, self.bench.metric
        if len(progress.rounds) == progress.max_rounds:
            return f"It took the {counted(progress.max_rounds, 'round')} that it was allowed."
        if not progress.rounds:
            validated = await self._measure(self.best, "validation")
            score = await self.job.db(score_of, validated, splits.validation, metric)
            progress.production_score, progress.production_interval = score.mean, score.interval
        if progress.best_score == 100:
            return "Every validation case scores 100, so no candidate could be told to be better."
        trained = await self._measure(self.best, "training")
        evidence = await self.job.db(failures_in, trained, splits.training, metric)
        if not evidence.total:
            return "No training case fails, so there is nothing to learn from."
        return None if await self._propose(evidence) else f"{progress.model} proposed no further change."

    async def _measure(self, entrant: Entrant, name: str) -> Measured:
        cases = getattr(self.splits, name)
        measured = await self.measurer.measure(entrant, cases, f"the {name} split", self.reserve_usd)
        if self.bench.budget_usd is not None:
            self.case_cost_usd = await self.job.db(cost_per_case, measured)
        return measured

    async def _propose(self, evidence: Evidence) -> bool:
        job, plan, rounds, target = self.job, self.plan, self.progress.rounds, self.plan.writer.target
        left = await job.db(self.measurer.budget_left_usd)
        if left is not None and left <= self.reserve_usd + len(self.splits.validation) * self.case_cost_usd:
            raise self.measurer.out_of_budget()
        dossier = await job.db(compile_dossier, evidence, self.splits.training)
        await job.report(f"Round {len(rounds) + 1}: {target.label} is reading {counted(evidence.size, 'failure')}")
        caller = await job.caller([target.secret_id])
        caller.meter = Meter()
        parts = parts_of(self.best.config, dossier.workflow_ids)
        rejected = [each.rationale for each in rounds if not each.kept]
        try:
            rewrite = await ask_for_rewrite(caller, target, dossier, parts, plan.writer.instructions, rejected)
        finally:
            self.measurer.other_cost_usd = known_sum([plan.writer_cost_usd, caller.meter.cost_usd])
            job.meter.cost_usd = known_sum([job.meter.cost_usd, caller.meter.cost_usd])
        plan.writer_cost_usd, plan.seen, plan.note = (
            self.measurer.other_cost_usd,
            plan.seen | dossier.seen,
            dossier.note,
        )
        if rewrite.edits:
            plan.rewrites.append(rewrite)
            rounds.append(Round(number=len(rounds) + 1, failures=evidence.total, rationale=rewrite.rationale))
            await job.db(self._save)
        return bool(rewrite.edits)

    def _keep(self) -> None:
        """The best candidate so far is always a draft, so that Stop loses nothing."""
        job, plan = self.job, self.plan
        seen = plan.seen | Seen(chose_it=[case.fingerprint for case in self.splits.validation])
        with holding(job):
            untouched = AgentVersion.objects.filter(pk=self.row.draft_id or 0, number=None, edited_at=None)
            if replaced := untouched.first():
                discard_draft(job.actor, replaced)
            draft = store_proposal(
                job.actor, self.row.base, self.kept, plan.writer.target, plan.note, plan.origin, seen
            )
            self.row.draft_id = draft.pk
            self._save()

    def _begin_final_check(self) -> None:
        if DraftCheck.objects.filter(operation=self.job.operation).exists():
            return
        if not (draft := AgentVersion.objects.filter(pk=self.row.draft_id or 0).first()):
            raise Refused("The draft was discarded.")
        best, seen, splits = self.best, self.plan.seen, self.splits
        # A simulated user or a tool may have uttered a test case's task in a training conversation.
        test = unseen(splits.test, seen.cases, seen.wording)
        entrant = best.model_copy(update={"name": str(draft), "version_id": draft.pk})
        plan = CheckPlan(bench=self.bench, draft=entrant, sets={"heldOut": test})
        repeats = find_repeats(best.config, self.bench.production.config, splits.training + splits.validation + test)
        note = "The test split, which neither taught nor chose a candidate."
        with holding(self.job):
            store_check(draft, self.job.operation, plan, Findings.awaited(plan, {"heldOut": note}, repeats))

    def _save(self, *, finished: bool = False) -> None:
        with holding(self.job):
            Improvement.objects.filter(pk=self.row.pk).update(
                draft=AgentVersion.objects.filter(pk=self.row.draft_id or 0).only("pk").first(),
                stored_progress=self.progress.stored(),
                stored_plan={} if finished else self.plan.stored(),
            )
            self.job.row.update(result={"improvementId": self.row.pk, "draftId": self.row.draft_id})
