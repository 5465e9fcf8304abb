"""Grouping a run's failures into failure modes, on request or as soon as the run has completed."""

from typing import Any

from django.db import transaction
from django.dispatch import receiver
from pydantic import Field

from evalplatform.agents.config import AgentConfig
from evalplatform.errors import Conflict
from evalplatform.llm.catalog import resolve
from evalplatform.llm.targets import ModelSpec, Target
from evalplatform.operations.jobs import Job, start_operation
from evalplatform.operations.models import ACTIVE, Operation, Status
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Role
from evalplatform.values import JsonObject, Value
from runs.ending import locked_run, run_finished
from runs.evolution.asking import FailureMode, ask_for_modes
from runs.evolution.dossier import compile_dossier
from runs.evolution.evidence import Evidence, not_passed, sample
from runs.evolution.parts import parts_of
from runs.models import FailureAnalysis, Run
from runs.reports.metrics import shown_pass

_MOST_SHOWN = 50


class FailureModes(Value):
    status: Status | None = Field(None, description="Null until they are asked for.")
    error: str | None = None
    operation_id: int | None = None
    model: str | None = Field(None, description="The model that made and named the groups.")
    note: str = ""
    stale: bool = Field(False, description="The results or their judgments have changed since.")
    failure_modes: list[FailureMode] = Field(default_factory=list)


class _Params(Value):
    run_id: int
    target: Target
    evidence: Evidence


def default_model(run: Run) -> Target:
    """Its judge, or the tested model where code did all the judging."""
    return [*shown_pass(run).scoring.judges, *run.snapshot.models][0]


@transaction.atomic
def start_grouping(actor: Actor, run: Run, model: ModelSpec | None = None) -> Operation:
    """While one grouping is under way, asking again returns it."""
    actor.require_edit(run)
    if not (current := locked_run(run.pk)) or current.active:
        raise Conflict("This run is still going. Wait for it to end, or stop it.")
    if under_way := FailureAnalysis.objects.filter(run=run, operation__status__in=ACTIVE).first():
        assert under_way.operation
        return under_way.operation
    if not not_passed(run).exists():
        raise Conflict("No result of this run was judged not to pass, so there is nothing to group.")
    actor.audit("asked for the failure modes of", run)
    return _start(actor, current, resolve(actor, model or default_model(run).spec, "model"))


@receiver(run_finished)
def _group_if_asked(run: Run, **kwargs: Any) -> None:
    if run.status != Status.COMPLETED or run.local or not run.stored_request.get("generateFailureModes"):
        return
    with transaction.atomic():
        if not_passed(run).exists():
            # The worker checks again what the person who started the run may do by now.
            _start(Actor(run.created_by, run.project, Role.EDITOR, via="worker"), run, default_model(run))
        else:
            FailureAnalysis(run=run, revision=run.revision, note="No result was judged not to pass.").save()


def _start(actor: Actor, run: Run, target: Target) -> Operation:
    params = _Params(run_id=run.pk, target=target, evidence=sample(not_passed(run), most=_MOST_SHOWN))
    operation = start_operation(actor, group, f"Failure modes of “{run}”", params.stored(), agent=run.agent)
    FailureAnalysis(run=run, operation=operation, revision=run.revision, model_label=target.label).save()
    return operation


async def group(job: Job) -> JsonObject:
    params = _Params.model_validate(job.params)
    run = await job.db(job.actor.pick, Run, params.run_id)
    dossier = await job.db(compile_dossier, params.evidence)
    await job.report(f"{params.target.label} is reading the failures", result_url=run.get_absolute_url())
    parts = parts_of(AgentConfig(system_prompt=run.snapshot.system_prompt, tools=run.snapshot.tools))
    modes = await ask_for_modes(await job.caller([params.target.secret_id]), params.target, dossier, parts)
    stored = [mode.model_dump(exclude={"change", "parts"}) for mode in modes]
    await job.db(FailureAnalysis.objects.filter(operation__in=job.row).update, modes=stored, note=dossier.note)
    return {"evaluationId": run.pk, "failureModes": stored, "note": dossier.note}


def failure_modes(run: Run) -> FailureModes:
    if not (analysis := FailureAnalysis.objects.filter(run=run).select_related("operation").first()):
        return FailureModes()
    operation = analysis.operation
    return FailureModes(
        status=Status(operation.status) if operation else Status.COMPLETED,
        error=(operation and operation.error) or None,
        operation_id=analysis.operation_id,
        model=analysis.model_label or None,
        note=analysis.note,
        stale=analysis.revision != run.revision,
        failure_modes=analysis.modes,
    )
