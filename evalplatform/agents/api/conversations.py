from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any, Literal

from django.db.models import Exists, QuerySet
from django_filters import BooleanFilter, FilterSet
from django_filters.widgets import BooleanWidget

from evalplatform import limits
from evalplatform.agents.conversations import FeedbackBody, Recording, lock, record, require_own, revise, save_feedback
from evalplatform.agents.models import Agent, Conversation, Feedback, feedback_of_row, with_running
from evalplatform.api.base import Paging, Resource
from evalplatform.llm.transcripts import ApiMessage, api_messages
from evalplatform.values import Id, JsonObject, Value


class NewConversation(Recording):
    agent_id: Id


class ConversationReply(Value):
    id: int
    display_name: str
    agent_id: int
    version_id: int | None
    running: bool
    operation_id: int | None  # of a chat's latest turn
    messages: list[ApiMessage]
    metadata: JsonObject
    created_at: datetime


class ConversationQuery(Paging):
    agent_id: Id | None = None
    running: bool | None = None
    feedback: Literal["up", "down"] | None = None


class Conversations(Resource):
    """Chats, and conversations recorded elsewhere. A page of the list ends early past 8 MB."""

    path = collection = "conversations"
    model = Conversation
    body = Recording
    create_body = NewConversation
    reply = ConversationReply
    list_query = ConversationQuery

    def narrow(self, queryset: QuerySet) -> QuerySet:
        queryset = with_running(queryset)
        if not self.query:
            return queryset
        wanted = {"agent": self.query.agent_id, "is_running": self.query.running}
        queryset = queryset.filter(**{name: value for name, value in wanted.items() if value is not None})
        if self.query.feedback:
            queryset = queryset.filter(Exists(feedback_of_row(self.query.feedback)))
        return queryset.only("pk", "size")

    def present(self, obj: Conversation) -> ConversationReply:
        return ConversationReply(
            id=obj.pk,
            display_name=obj.display_name,
            agent_id=obj.agent_id,
            version_id=obj.version_id,
            running=obj.is_running,
            operation_id=obj.turn_id,
            messages=api_messages(obj.steps),
            metadata=obj.metadata,
            created_at=obj.created_at,
        )

    def present_page(self, objects: Sequence[Any]) -> Iterator[ConversationReply]:
        starts = accumulate((conversation.size for conversation in objects), initial=0)
        ids = [
            conversation.pk for conversation, start in zip(objects, starts, strict=False) if start < limits.PAGE_BYTES
        ]
        return map(self.present, with_running(Conversation.objects.filter(pk__in=ids).order_by("pk")))

    def current_body(self, obj: Conversation) -> dict[str, Any]:
        current = lock(obj)  # or a rename could put back the messages as they were before another request's
        return {
            "displayName": current.display_name,
            "messages": current.steps,
            "running": current.running,
            "metadata": current.metadata,
        }

    def save(self, obj: Conversation, body: Any) -> Conversation:
        if not obj.pk:
            return record(self.actor, self.actor.pick(Agent, body.agent_id, "agentId"), [body])[0]
        revise(obj, body)
        return obj


class FeedbackReply(FeedbackBody):
    id: int
    author: str | None
    created_at: datetime


class FeedbackFilter(FilterSet):
    positive = BooleanFilter(widget=BooleanWidget)


class FeedbackList(Resource):
    """Thumbs up or down, with a comment, on one of the agent's replies."""

    path = "conversations/{conversation}/feedback"
    collection = "feedback"
    model = Feedback
    body = FeedbackBody
    reply = FeedbackReply
    filterset = FeedbackFilter

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.select_related("created_by")

    def present(self, obj: Feedback) -> FeedbackReply:
        return FeedbackReply(
            id=obj.pk,
            step=obj.step,
            positive=obj.positive,
            comment=obj.comment,
            author=obj.created_by.username if obj.created_by else None,
            created_at=obj.created_at,
        )

    def save(self, obj: Feedback, body: FeedbackBody) -> None:
        save_feedback(self.actor, obj, body)

    def remove(self, obj: Feedback) -> None:
        require_own(self.actor, obj)
        obj.delete()
