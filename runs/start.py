"""Stores a planned run: its snapshot, its own copy of each case, and one waiting row for each result."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet

from cases.content import CaseContent
from cases.models import Case
from evalplatform import jsontext, limits
from evalplatform.agents.models import AgentVersion
from evalplatform.bulk import insert_rows, unparsed
from evalplatform.errors import Conflict, Refused
from evalplatform.fields import storable
from evalplatform.operations.models import Operation
from evalplatform.teams.access import Actor
from runs.models import JudgingPass, Result, Run, RunCase
from runs.planning import RunPlan, Selection, plan_run
from runs.request import RunRequest
from runs.snapshot import Scoring, Snapshot


class FrozenCase(NamedTuple):
    """The columns of a RunCase, ready to insert."""

    case_id: int | None
    fingerprint: str
    item_count: int
    title: str
    tags: str
    stored_content: str

    @classmethod
    def of(cls, content: CaseContent, case_id: int | None = None, tags: str = "[]") -> FrozenCase:
        title = storable(content.task[: limits.NAME_LENGTH])
        stored = jsontext.dumps(content.stored())
        return cls(case_id, content.fingerprint(), len(content.scoring_items), title, tags, stored)


def start_run(
    actor: Actor,
    request: RunRequest,
    *,
    idempotency_key: str | None = None,
    draft: AgentVersion | None = None,
    kind: Run.Kind = Run.Kind.EVALUATION,
) -> Run:
    if not idempotency_key:
        return store_plan(actor, plan_run(actor, request, draft=draft, kind=kind))
    if len(idempotency_key) > limits.NAME_LENGTH:
        raise Refused(f"An Idempotency-Key may have at most {limits.NAME_LENGTH} characters.")
    digest = hashlib.sha256(json.dumps([_shareable(request), request.case_ids], sort_keys=True).encode()).hexdigest()
    earlier = actor.visible(Run).filter(idempotency_key=idempotency_key)
    if not earlier.exists():
        plan = plan_run(actor, request, draft=draft, kind=kind)
        try:
            return store_plan(actor, plan, idempotency_key=idempotency_key, request_digest=digest)
        except IntegrityError:
            if not earlier.exists():  # else the resend overtook us
                raise
    run = earlier.get()
    if run.request_digest != digest:
        raise Conflict("This Idempotency-Key was already used for a different request.")
    return run


@transaction.atomic
def store_plan(actor: Actor, plan: RunPlan, **columns: Any) -> Run:
    request, snapshot = plan.request, plan.snapshot
    if harness := request.agentic_inference_config.harness:
        snapshot = snapshot.model_copy(update={"harness": harness.freeze(actor.project)})
    name = f"{plan.selection.name} on {', '.join(model.label for model in snapshot.models)}"
    run = create_run(
        actor,
        snapshot,
        plan.scoring,
        _freeze(plan.selection),
        display_name=request.display_name or name[: limits.NAME_LENGTH],
        kind=plan.kind,
        agent=plan.agent,
        version=plan.version,
        workflow_id=request.workflow.workflow_id if request.workflow else None,
        warnings=plan.warnings,
        parallel_runs=plan.parallel_runs,
        budget_usd=request.budget_usd,
        stored_request=_shareable(request),
        **columns,
    )
    run.total = queue_results(run)
    if not run.total:
        raise Conflict("The cases were deleted while the run was starting.")
    run.save(update_fields=["total"])
    return run


def create_run(actor: Actor, snapshot: Snapshot, scoring: Scoring, cases: Iterable[FrozenCase], **columns: Any) -> Run:
    """A run with its cases, first judging pass and operation. The caller adds the results, in the same transaction."""
    run = Run.objects.create(project=actor.project, created_by=actor.user, stored_snapshot=snapshot.stored(), **columns)
    keep_secrets(run, snapshot.secret_ids())
    begin_pass(run, scoring)
    begin_operation(actor, run, run.display_name)
    run.save(update_fields=["current_pass", "operation"])
    insert_rows(RunCase, ["run_id", *FrozenCase._fields], ((run.pk, *case) for case in cases))
    actor.audit("started", run)
    return run


def begin_pass(run: Run, scoring: Scoring) -> None:
    number = run.current_pass.number + 1 if run.current_pass else 1
    run.current_pass = JudgingPass.objects.create(run=run, number=number, stored_scoring=scoring.stored())
    keep_secrets(run, scoring.secret_ids())


def begin_operation(actor: Actor, run: Run, title: str) -> Operation:
    run.operation = Operation.objects.create(
        project=run.project,
        agent=run.agent,
        created_by=actor.user,
        title=title[: limits.NAME_LENGTH],
        result={"evaluation_id": run.pk},
    )
    return run.operation


def keep_secrets(run: Run, secret_ids: set[int]) -> None:
    run.secrets.add(*(pk for pk in secret_ids if pk > 0))


def _shareable(request: RunRequest) -> dict[str, Any]:
    """The request without its harness token, and without the case ids that the run's own cases repeat."""
    stored = request.model_dump(exclude_defaults=True, exclude={"case_ids"})
    if harness := request.agentic_inference_config.harness:
        stored["agenticInferenceConfig"]["harness"] = harness.without_token().stored()
    return stored


def _freeze(selection: Selection) -> Iterable[FrozenCase]:
    if selection.cases is not None:
        return freeze_stored(selection.cases)
    tagged = zip(selection.contents, selection.tags, strict=True)
    return (FrozenCase.of(content, None, jsontext.dumps(sorted(set(tags)))) for content, tags in tagged)


def freeze_stored(cases: QuerySet[Case]) -> Iterator[FrozenCase]:
    tags = defaultdict(list)
    tagged = Case.tags.through.objects.filter(case__in=cases).order_by("tag__name")
    for case_id, name in tagged.values_list("case_id", "tag__name"):
        tags[case_id].append(name)
    rows = cases.order_by("pk").values_list(
        "pk", "fingerprint", "item_count", "task", "shared_persona__description", unparsed("stored_content")
    )
    for pk, fingerprint, item_count, task, persona, content in rows.iterator():
        names = jsontext.dumps(tags[pk]) if pk in tags else "[]"
        if persona:
            yield FrozenCase.of(CaseContent.model_validate(json.loads(content)).with_shared_persona(persona), pk, names)
        else:
            yield FrozenCase(pk, fingerprint, item_count, task[: limits.NAME_LENGTH], names, content)


def queue_results(run: Run) -> int:
    def numbers(count: int) -> str:
        return " UNION ALL ".join(f"SELECT {number} AS number" for number in range(count))

    # Case by case, so that a run which is stopped early has compared its models on the same cases.
    with connection.cursor() as cursor:
        cursor.execute(
            f"""INSERT INTO {Result._meta.db_table} (run_id, case_id, model_index, trial)
            SELECT c.run_id, c.id, models.number, trials.number
            FROM {RunCase._meta.db_table} c
            CROSS JOIN ({numbers(len(run.snapshot.models))}) models
            CROSS JOIN ({numbers(run.snapshot.trials)}) trials
            WHERE c.run_id = %s ORDER BY c.id, models.number, trials.number""",
            [run.pk],
        )
        return cursor.rowcount
