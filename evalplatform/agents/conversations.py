"""Conversations recorded elsewhere, and feedback on any conversation's replies."""

from collections.abc import Sequence
from typing import Annotated

from django.db import transaction
from django.utils.text import Truncator
from pydantic import AfterValidator, Field

from evalplatform import limits
from evalplatform.agents.models import Agent, Conversation, Feedback
from evalplatform.errors import Conflict, Forbidden, Refused
from evalplatform.llm.messages import Message
from evalplatform.llm.transcripts import OpenAiMessages
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject, Name, Value

_TITLE_LENGTH = 80


def _not_empty(messages: list[Message]) -> list[Message]:
    if not messages:
        raise ValueError("A conversation needs at least one message.")
    return messages


class Recording(Value):
    display_name: Name | None = Field(None, description="By default, the start of the first user message.")
    messages: Annotated[OpenAiMessages, AfterValidator(_not_empty)]
    running: bool = Field(False, description="More messages will follow.")
    metadata: JsonObject = Field(default_factory=dict)


class FeedbackBody(Value):
    step: int = Field(ge=1, le=limits.LARGEST_ID, description="The id of an assistant message.")
    positive: bool
    comment: str = ""


def title_of(messages: Sequence[Message]) -> str:
    opening = next((message.content for message in messages if message.role == "user"), "")
    return Truncator(" ".join(opening[: limits.NAME_LENGTH].split())).chars(_TITLE_LENGTH) or "Conversation"


@transaction.atomic
def record(actor: Actor, agent: Agent, recordings: Sequence[Recording]) -> list[Conversation]:
    actor.require_edit(agent)
    rows = [_filled(Conversation(project=actor.project, agent=agent, created_by=actor.user), r) for r in recordings]
    return Conversation.objects.bulk_create(rows, batch_size=500)


def lock(conversation: Conversation) -> Conversation:
    """The row as it is now, held until the transaction ends."""
    if locked := Conversation.objects.select_for_update(no_key=True).filter(pk=conversation.pk).first():
        return locked
    raise Conflict("This conversation has been deleted.")


@transaction.atomic
def revise(conversation: Conversation, recording: Recording) -> None:
    current = lock(conversation)
    if current.is_chat:
        if recording.running or recording.messages != current.steps:
            raise Refused("A chat's messages and state change only by sending it a message.")
        current.display_name, current.metadata = recording.display_name or current.display_name, recording.metadata
    else:
        rated = max(current.feedback.values_list("step", flat=True), default=0)
        if recording.messages[:rated] != current.steps[:rated]:
            raise Conflict(f"Message {rated} has feedback, so it and the messages before it cannot change.", "messages")
        _filled(current, recording)
    current.save()


@transaction.atomic
def save_feedback(actor: Actor, feedback: Feedback, body: FeedbackBody) -> None:
    actor.require(Feedback.write_role)
    if feedback.pk:
        require_own(actor, feedback)
    else:
        feedback.created_by = actor.user
    if not lock(feedback.conversation).is_reply(body.step):
        raise Refused(f"Message {body.step} is not one of the agent's replies in this conversation.", "step")
    feedback.step, feedback.positive, feedback.comment = body.step, body.positive, body.comment
    feedback.save()


def require_own(actor: Actor, feedback: Feedback) -> None:
    if not actor.is_admin and feedback.created_by != actor.user:
        raise Forbidden("Only its author or a project admin may change or remove feedback.")


def _filled(conversation: Conversation, recording: Recording) -> Conversation:
    conversation.display_name = recording.display_name or title_of(recording.messages)
    conversation.running, conversation.metadata = recording.running, recording.metadata
    conversation.set_steps(recording.messages)
    return conversation
