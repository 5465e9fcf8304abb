"""The list of conversations, a conversation's page, and feedback on its replies."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.html import format_html

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents.admin.agents import id_in
from evalplatform.agents.admin.versions import ReachedThroughAgent
from evalplatform.agents.conversations import FeedbackBody, require_own, save_feedback
from evalplatform.agents.models import Conversation, Feedback, feedback_of_row, with_running
from evalplatform.fields import TextFormField

admin.register(Feedback, site=site)(ReachedThroughAgent)


class FeedbackFilter(admin.SimpleListFilter):
    title = parameter_name = "feedback"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [("down", "Has a thumbs down"), ("up", "Has a thumbs up")]

    def queryset(self, request: Any, queryset: QuerySet) -> QuerySet:
        return queryset.filter(Exists(feedback_of_row(thumb))) if (thumb := self.value()) else queryset


@admin.register(Conversation, site=site)
class ConversationAdmin(ProjectAdmin):
    list_display = [
        "display_name",
        "agent",
        "state",
        "message_count",
        "thumbs",
        "to_review",
        "created_by",
        "created_at",
    ]
    list_filter = ["agent", FeedbackFilter]
    list_select_related = ["agent", "created_by"]
    list_before_template = "agents/conversation_list_intro.html"
    search_fields = ["display_name"]

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        waiting = apps.get_model("cases", "Candidate").objects.filter(conversation=OuterRef("pk"))
        counts = {
            name: Subquery(rows.values("conversation").annotate(n=Count("pk")).values("n"))
            for name, rows in (("ups", feedback_of_row("up")), ("downs", feedback_of_row("down")), ("waiting", waiting))
        }
        return with_running(super().get_queryset(request)).defer("messages", "metadata", "chat").annotate(**counts)

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False  # conversations come from a chat, a file or the API

    @admin.display(description="state")
    def state(self, conversation: Conversation) -> str:
        tone, text = ("running", "Running") if conversation.is_running else ("", "Finished")
        return format_html('<span class="badge {}">{}</span>', tone, text)

    @admin.display(description="feedback")
    def thumbs(self, row: Any) -> str:
        return ", ".join(f"{count} {word}" for count, word in ((row.ups, "up"), (row.downs, "down")) if count)

    @admin.display(description="candidates")
    def to_review(self, row: Any) -> str:
        link = '<a class="badge info" href="{}">{} to review</a>'
        return format_html(link, row.page_url("candidates"), row.waiting) if row.waiting else ""


def conversation_context(conversation: Conversation) -> dict[str, Any]:
    """For agents/conversation.html."""
    return {
        "conversation": conversation,
        "all_feedback": list(conversation.feedback.select_related("created_by").order_by("pk")),
    }


@page(Conversation, "change")
def conversation_page(request: AdminRequest, conversation: Conversation) -> HttpResponse:
    if conversation.is_chat:
        return redirect(conversation.page_url("chat"))
    return show(request, "agents/conversation.html", str(conversation), **conversation_context(conversation))


@page(Conversation, "finish", methods=["POST"])
def finish(request: AdminRequest, conversation: Conversation) -> HttpResponse:
    Conversation.objects.filter(pk=conversation.pk).update(running=False)
    request.actor.audit("marked as finished", conversation)
    return redirect(conversation)


@page(Feedback, "add", detail=False, methods=["POST"])
def leave_feedback(request: AdminRequest) -> HttpResponse:
    """Open to every editor of the project: an opinion on a reply does not change the agent."""
    conversation = get_object_or_404(request.actor.visible(Conversation), pk=id_in(request, "conversation"))
    feedback, comment = Feedback(conversation=conversation), TextFormField().to_python(request.POST.get("comment"))
    body = {"step": request.POST.get("step"), "positive": request.POST.get("positive"), "comment": comment.strip()}
    save_feedback(request.actor, feedback, FeedbackBody.parse(body))
    request.actor.audit("created", feedback)
    return redirect(feedback)


@page(Feedback, "change")
def go_to_feedback(request: AdminRequest, feedback: Feedback) -> HttpResponse:
    return redirect(feedback)


@page(Feedback, "remove", methods=["POST"])
@transaction.atomic
def remove_feedback(request: AdminRequest, feedback: Feedback) -> HttpResponse:
    require_own(request.actor, feedback)
    request.actor.audit("deleted", feedback)
    feedback.delete()
    return redirect(feedback)
