"""Asking a model, in the background, for candidate cases from a conversation."""

from collections.abc import Sequence
from itertools import dropwhile

from django.db import transaction
from pydantic import Field

from cases.design import prompt
from cases.design.duplicates import search_dataset
from cases.design.models import Candidate
from cases.models import Dataset, Tag
from cases.rows import CaseRow
from evalplatform.agents.models import Conversation
from evalplatform.errors import Conflict, Refused
from evalplatform.llm import catalog
from evalplatform.llm.messages import Message
from evalplatform.llm.structured import ask_structured
from evalplatform.llm.targets import ModelSpec, Target
from evalplatform.operations.jobs import Job, start_operation
from evalplatform.operations.models import Operation
from evalplatform.teams.access import Actor
from evalplatform.values import Id, JsonObject, Value

MOST_CANDIDATES = 10
_TAGS_OFFERED = 100


class DesignRequest(Value):
    conversation_id: Id
    model: ModelSpec
    instructions: str = ""
    max_candidates: int = Field(3, ge=1, le=MOST_CANDIDATES)


class _Params(DesignRequest):
    dataset_id: int
    target: Target
    message_count: int  # a chat may go on while this waits


def require_designable(conversation: Conversation) -> None:
    if conversation.is_running:
        raise Conflict("This conversation is still running. Design cases when it has finished.", "conversationId")
    if not _has_completed_turn(conversation.steps):
        message = "This conversation has no completed turn: the agent has not yet answered a message from the user."
        raise Refused(message, "conversationId")


def _has_completed_turn(steps: Sequence[Message]) -> bool:
    after_user = dropwhile(lambda step: step.role != "user", steps)
    return any(step.role == "assistant" and step.content.strip() and not step.tool_calls for step in after_user)


@transaction.atomic
def start_design(actor: Actor, dataset: Dataset, request: DesignRequest) -> Operation:
    """The conversation need only be visible; it is the dataset that the actor must be able to edit."""
    actor.require_edit(dataset)
    conversation = actor.pick(Conversation, request.conversation_id, "conversationId")
    require_designable(conversation)
    target = catalog.resolve(actor, request.model, "model")
    params = _Params(**dict(request), dataset_id=dataset.pk, target=target, message_count=len(conversation.steps))
    actor.audit("asked for cases from", conversation)
    return start_operation(actor, propose, f"Design cases from “{conversation}”", params.stored(), agent=dataset.agent)


async def propose(job: Job) -> JsonObject:
    if job.operation.result:  # an earlier attempt stored its candidates, and then its worker died
        return job.operation.result
    params = _Params.model_validate(job.params)
    question = await job.db(_question, job.actor, params)
    await job.report(f"{params.target.label} is reading the conversation")
    caller = await job.caller([params.target.secret_id])
    rows = await ask_structured(caller, params.target, question, prompt.SCHEMA, prompt.read_candidates)
    await job.report("Looking for similar cases")
    return await job.db(_store, job, params, rows[: params.max_candidates])


def _question(actor: Actor, params: _Params) -> list[Message]:
    conversation = actor.pick(Conversation, params.conversation_id)
    feedback = list(conversation.feedback.filter(step__lte=params.message_count).order_by("step", "pk"))
    tags = list(actor.visible(Tag).order_by("pk").values_list("name", flat=True)[:_TAGS_OFFERED])
    steps = conversation.steps[: params.message_count]
    return prompt.question(steps, feedback, tags, params.instructions, params.max_candidates)


def _store(job: Job, params: _Params, rows: list[CaseRow]) -> JsonObject:
    conversation, dataset = (
        job.actor.pick(Conversation, params.conversation_id),
        job.actor.pick(Dataset, params.dataset_id),
    )
    candidates = [Candidate(dataset=dataset, conversation=conversation, stored_row=row.stored()) for row in rows]
    search_dataset(dataset.pk, candidates)  # before the transaction, which on SQLite would hold up every writer
    with transaction.atomic():
        ids = [candidate.pk for candidate in Candidate.objects.bulk_create(candidates)]
        result = {"datasetId": dataset.pk, "candidateIds": ids}
        if not job.row.update(result=result, result_url=conversation.page_url("candidates")):
            raise Refused("It was stopped.")
    return result
