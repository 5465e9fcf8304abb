"""A check as people and the API read it."""

from datetime import datetime

from django.db.models import QuerySet
from pydantic import Field

from evalplatform.agents.models import AgentVersion
from evalplatform.errors import Refused
from evalplatform.operations.models import Status
from evalplatform.values import Value
from runs.evolution.checking import CaseSet, Findings, SetName, config_digest
from runs.evolution.repeats import Repeat, repeats_in
from runs.models import DraftCheck, Proposal, Run
from runs.reports.comparison import Comparison, compare


class SetVerdict(Value):
    cases: int
    note: str
    comparison: Comparison | None = Field(description="The draft is the candidate. Null until both have run.")


class CheckReply(Value):
    id: int
    draft_id: int
    production_version_id: int
    operation_id: int
    status: Status
    error: str | None
    stale: bool
    stale_reason: str | None
    tested_model: str
    evidence: SetVerdict | None = Field(description="Null in the final check of an improvement.")
    held_out: SetVerdict | None
    repeats: list[Repeat] = Field(description="Tasks and scoring texts that the draft quotes.")
    cost_usd: float | None
    created_at: datetime


class Standing(Value):
    written_by: str | None = Field(description="The model that wrote it, if one did.")
    note: str = Field(description="What that model was not shown.")
    repeats: list[Repeat] = Field(description="Tasks and scoring texts that the draft quotes.")
    check: CheckReply | None = Field(description="The newest.")


def standing_of(version: AgentVersion) -> Standing:
    writer, note = Proposal.objects.filter(version=version).values_list("model_label", "note").first() or (None, "")
    newest = for_reading(DraftCheck.objects.filter(draft=version)).order_by("pk").last()
    check = newest and present_check(newest)
    repeats = repeats_in(version) if version.is_draft else []
    if check and not check.stale:  # it may have run on other cases than the usual ones
        repeats += [repeat for repeat in check.repeats if all(repeat.text != known.text for known in repeats)]
    return Standing(written_by=writer, note=note, repeats=repeats, check=check)


def for_reading(checks: QuerySet[DraftCheck]) -> QuerySet[DraftCheck]:
    return checks.select_related("operation", "draft", "agent").defer("stored_plan")


def present_check(check: DraftCheck) -> CheckReply:
    findings, operation, stale = Findings.model_validate(check.stored_findings), check.operation, _why_stale(check)

    def verdict(name: SetName) -> SetVerdict | None:
        return _verdict(findings.sets[name], findings.metric) if name in findings.sets else None

    return CheckReply(
        id=check.pk,
        draft_id=check.draft_id,
        production_version_id=check.production_id,
        operation_id=operation.pk,
        status=Status(operation.status),
        error=operation.error or None,
        stale=bool(stale),
        stale_reason=stale,
        tested_model=findings.tested_model,
        evidence=verdict("evidence"),
        held_out=verdict("heldOut"),
        repeats=findings.repeats,
        cost_usd=operation.cost_usd,
        created_at=check.created_at,
    )


def _why_stale(check: DraftCheck) -> str | None:
    draft = check.draft
    if config_digest(draft.config.stored()) != check.config_digest:
        return "The draft was edited after this check."
    if check.production_id != (check.agent.production_id if draft.is_draft else draft.base_id):
        return "Another version was published after this check."
    return None


def _verdict(cases: CaseSet, metric: str | None) -> SetVerdict:
    comparison, problem = None, ""
    if (ours := cases.draft) and (theirs := cases.production):
        runs = Run.objects.select_related("current_pass").in_bulk([ours.run_id, theirs.run_id])
        try:
            if ours == theirs:
                raise Refused("On these cases the draft is the same as production.")
            if not runs.keys() >= {ours.run_id, theirs.run_id}:
                raise Refused("One of its runs has been deleted.")
            comparison = compare(
                runs[ours.run_id],
                runs[theirs.run_id],
                model=ours.model,
                baseline_model=theirs.model,
                metric=metric,
                fingerprints=cases.fingerprints,
            )
        except Refused as refusal:
            problem = str(refusal)
    return SetVerdict(cases=len(cases.fingerprints), note=f"{problem} {cases.note}".strip(), comparison=comparison)
