"""Checking a draft: it and production are run on the evidence and on cases that its author never saw."""

import hashlib
from typing import Literal

from django.db import transaction
from pydantic import Field

from evalplatform import jsontext
from evalplatform.agents.models import AgentVersion
from evalplatform.errors import Conflict, Refused
from evalplatform.operations.jobs import Job, start_operation
from evalplatform.operations.models import ACTIVE, Operation
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject, Value
from judging.items import counted
from runs.evolution.bench import MOST_CASES, Bench, BenchChoice, Entrant, Setup, scorable
from runs.evolution.measuring import Measured, Measurer
from runs.evolution.parts import whole_text
from runs.evolution.pool import PoolCase, wording
from runs.evolution.proposing import holding
from runs.evolution.repeats import Repeat, find_repeats
from runs.evolution.seen import origin_and_seen, unseen
from runs.models import DraftCheck

SetName = Literal["evidence", "heldOut"]
TITLES: dict[SetName, str] = {"evidence": "the evidence cases", "heldOut": "the held-out cases"}


class CheckRequest(BenchChoice):
    max_held_out: int = Field(100, ge=1, le=MOST_CASES)


class CaseSet(Value):
    fingerprints: list[str] = Field(default_factory=list)
    note: str = ""
    draft: Measured | None = None
    production: Measured | None = None


class Findings(Value):
    tested_model: str = ""
    metric: str | None = None
    sets: dict[SetName, CaseSet] = Field(default_factory=dict)
    repeats: list[Repeat] = Field(default_factory=list)

    @classmethod
    def awaited(cls, plan: CheckPlan, notes: dict[SetName, str], repeats: list[Repeat]) -> Findings:
        sets = {
            name: CaseSet(fingerprints=[case.fingerprint for case in cases], note=notes[name])
            for name, cases in plan.sets.items()
        }
        model = plan.draft.snapshot.models[0].label
        return cls(tested_model=model, metric=plan.bench.metric, sets=sets, repeats=repeats)


class CheckPlan(Value):
    bench: Bench
    draft: Entrant
    sets: dict[SetName, list[PoolCase]]
    evidence_run_ids: list[int] = Field(default_factory=list)


def config_digest(stored_config: JsonObject) -> str:
    return hashlib.sha256(jsontext.dumps(stored_config).encode()).hexdigest()


def start_check(actor: Actor, draft: AgentVersion, request: CheckRequest) -> Operation:
    actor.require_edit(draft)
    if not draft.is_draft:
        raise Conflict(f"This was published as version {draft.number}. Run an evaluation instead.")
    plan, findings = _plan(actor, draft, request)
    with transaction.atomic():
        AgentVersion.objects.select_for_update(no_key=True).filter(pk=draft.pk).exists()
        if DraftCheck.objects.filter(draft=draft, operation__status__in=ACTIVE).exists():
            raise Conflict("This draft is being checked already. Wait for that check, or stop it.")
        operation = start_operation(
            actor, check, f"Check {str(draft).lower()} of “{draft.agent}”", {}, agent=draft.agent
        )
        operation.result = {"draftId": draft.pk, "checkId": store_check(draft, operation, plan, findings).pk}
        operation.result_url = draft.get_absolute_url()
        operation.save(update_fields=["result", "result_url"])
        actor.audit("checked", draft)
    return operation


def store_check(draft: AgentVersion, operation: Operation, plan: CheckPlan, findings: Findings) -> DraftCheck:
    return DraftCheck.objects.create(
        agent_id=draft.agent_id,
        draft=draft,
        production_id=plan.bench.production.version_id or 0,
        operation=operation,
        config_digest=config_digest(plan.draft.config.stored()),
        stored_findings=findings.stored(),
        stored_plan=plan.stored(),
    )


def _plan(actor: Actor, draft: AgentVersion, request: CheckRequest) -> tuple[CheckPlan, Findings]:
    origin, seen = origin_and_seen(draft)
    setup = Setup(actor, draft.agent, request, origin)
    known = seen.evidence_cases()
    agents = [draft.config, setup.production.config, *([draft.base.config] if draft.base else [])]
    read = seen.wording + "".join(wording(whole_text(config)) for config in agents)
    chose_it = [case for case in setup.pool if case.fingerprint in seen.chose_it]
    fresh = [case for case in unseen(setup.pool, known + chose_it, read) if case.fits(draft.config)]
    if setup.pool and not (known or fresh):
        raise Refused("There is no case to run: the draft or its evidence repeats every one, or it cannot play them.")

    bench = setup.bench(known + fresh)
    evidence, held_out = scorable(known, bench)[:MOST_CASES], scorable(fresh, bench)[: request.max_held_out]
    entrant = setup.entrant(draft, evidence + held_out)
    if not any(_differs(entrant, bench.production, case) for case in evidence + held_out):
        raise Refused("On these cases the draft is the same as production, so there is nothing to check.")
    left_out = {case.fingerprint for case in setup.pool} - {case.fingerprint for case in known + fresh}
    notes: dict[SetName, str] = {
        "evidence": "" if evidence else _why_no_evidence(bool(seen.conversation_ids), bool(known)),
        "heldOut": _held_out_note(len(held_out), len(scorable(fresh, bench)), len(left_out)),
    }
    plan = CheckPlan(
        bench=bench, draft=entrant, sets={"evidence": evidence, "heldOut": held_out}, evidence_run_ids=seen.run_ids
    )
    repeats = find_repeats(draft.config, setup.production.config, known + setup.pool)
    return plan, Findings.awaited(plan, notes, repeats)


def _differs(one: Entrant, other: Entrant, case: PoolCase) -> bool:
    return one.snapshot.stored() != other.snapshot.stored() or case.under(one.config) != case.under(other.config)


def _why_no_evidence(from_feedback: bool, has_cases: bool) -> str:
    if has_cases:
        return "The evidence cases have no scoring items."
    if from_feedback:
        return "Feedback is not a case. Design cases from its conversation to check the draft on them."
    return "This draft was written without evidence."


def _held_out_note(taken: int, available: int, left_out: int) -> str:
    notes = [
        "No case is held out, so nothing shows that the draft helps beyond its evidence. Add more cases." * (not taken),
        f"A sample of the {available:,} that were available." * (taken < available),
        f"Left out, because they may have shaped the draft: {counted(left_out, 'case')}." * bool(left_out),
    ]
    return " ".join(filter(None, notes))


async def check(job: Job) -> JsonObject:
    await carry_out(job)
    return job.operation.result


async def carry_out(job: Job, measurer: Measurer | None = None) -> None:
    """Measures the sets of the operation's check.

    Production is run afresh on the evidence. Those cases were picked because it failed them, so against its old
    results a draft that changed nothing would seem to gain.
    """
    rows = DraftCheck.objects.filter(operation=job.operation)

    def save(**columns: JsonObject) -> None:
        with holding(job):
            if not rows.update(**columns):
                raise Refused("The draft was discarded.")

    if not (row := await job.db(rows.first)):
        raise Refused("The draft was discarded.")
    if not row.stored_plan:
        return
    plan, findings = CheckPlan.model_validate(row.stored_plan), Findings.model_validate(row.stored_findings)
    measurer = measurer or Measurer(job, plan.bench, barred_run_ids=plan.evidence_run_ids)
    for name, cases in plan.sets.items():
        for side, entrant in (("production", plan.bench.production), ("draft", plan.draft)) if cases else ():
            setattr(findings.sets[name], side, await measurer.measure(entrant, cases, TITLES[name]))
            await job.db(save, stored_findings=findings.stored())
    await job.db(save, stored_plan={})
