"""From evidence to a draft."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F
from pydantic import Field

from evalplatform import limits
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.models import Agent, AgentVersion
from evalplatform.agents.versions import create_draft
from evalplatform.errors import Refused
from evalplatform.llm.catalog import resolve
from evalplatform.llm.targets import ModelSpec, Target
from evalplatform.operations.jobs import Job, start_operation
from evalplatform.operations.models import Operation
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject, Value
from judging.items import counted
from runs.evolution.asking import Rewrite, ask_for_rewrite
from runs.evolution.dossier import compile_dossier
from runs.evolution.evidence import Evidence, EvidenceChoice, choose_evidence
from runs.evolution.parts import parts_of, rewritten
from runs.evolution.seen import Origin, Seen
from runs.models import Proposal


class WriterChoice(Value):
    model: ModelSpec = Field(description="The model that writes the draft.")
    instructions: str = Field("", max_length=limits.NOTE_LENGTH, description="Guidance for that model.")


class EvolveRequest(EvidenceChoice, WriterChoice):
    pass


class Writer(Value):
    target: Target
    instructions: str

    @classmethod
    def of(cls, actor: Actor, choice: WriterChoice) -> Writer:
        return cls(target=resolve(actor, choice.model, "model"), instructions=choice.instructions)


class _Params(Value):
    base_id: int
    writer: Writer
    evidence: Evidence


@transaction.atomic
def start_evolving(actor: Actor, agent: Agent, request: EvolveRequest) -> Operation:
    actor.require_edit(agent)
    evidence = choose_evidence(actor, agent, request)
    params = _Params(base_id=agent.production_id, writer=Writer.of(actor, request), evidence=evidence)
    actor.audit("asked for a draft of", agent)
    return start_operation(actor, evolve, f"Write a draft of “{agent}”", params.stored(), agent=agent)


async def evolve(job: Job) -> JsonObject:
    if job.operation.result:  # an earlier attempt stored the draft, and then its worker died
        return job.operation.result
    params = _Params.model_validate(job.params)
    target = params.writer.target
    base = await job.db(job.actor.pick, AgentVersion, params.base_id)
    dossier = await job.db(compile_dossier, params.evidence)
    await job.report(f"{target.label} is reading {counted(len(dossier.exhibits), 'piece')} of evidence")
    parts = parts_of(base.config, dossier.workflow_ids)
    caller = await job.caller([target.secret_id])
    rewrite = await ask_for_rewrite(caller, target, dossier, parts, params.writer.instructions)
    if not rewrite.edits:
        raise Refused(f"{target.label} proposed no change. {rewrite.rationale}")

    def store() -> JsonObject:
        with holding(job):
            draft = store_proposal(job.actor, base, [rewrite], target, dossier.note, dossier.origin, dossier.seen)
            result = {"draftId": draft.pk, "note": dossier.note}
            job.row.update(result=result, result_url=draft.get_absolute_url())
        return result

    return await job.db(store)


@contextmanager
def holding(job: Job) -> Iterator[None]:
    """A transaction that happens only if the work has been neither stopped nor taken over by another worker."""
    with transaction.atomic():
        if not job.row.update(attempts=F("attempts")):
            raise Refused("It was stopped.")
        yield


def after(config: AgentConfig, rewrites: Sequence[Rewrite]) -> AgentConfig:
    return rewritten(config, {part: text for rewrite in rewrites for part, text in rewrite.edits.items()})


def store_proposal(
    actor: Actor, base: AgentVersion, rewrites: Sequence[Rewrite], writer: Target, note: str, origin: Origin, seen: Seen
) -> AgentVersion:
    draft = create_draft(
        actor,
        base.agent,
        after(base.config, rewrites),
        rationale="\n\n".join(rewrite.rationale for rewrite in rewrites),
        evidence=[mode.model_dump() for rewrite in rewrites for mode in rewrite.modes],
        base=base,
    )
    Proposal.objects.create(
        version=draft, model_label=writer.label, note=note, stored_origin=origin.stored(), stored_seen=seen.stored()
    )
    actor.audit("created", draft, f"Written by {writer.label}")
    return draft
