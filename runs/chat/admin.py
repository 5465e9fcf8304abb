"""An agent's Chat tab, the page of one chat, and importing conversations."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.agents.admin.conversations import conversation_context
from evalplatform.agents.models import Agent, Conversation
from evalplatform.operations.models import Operation
from runs.chat.forms import CHAT_FIELDS, ImportForm, MessageForm, NewChatForm, TurnForm
from runs.chat.importing import import_conversations
from runs.chat.sending import (
    ChatMessage,
    NewChat,
    NextTurn,
    is_unanswered,
    retry_turn,
    send_message,
    start_chat,
    why_closed,
)
from runs.chat.state import question_for_user, tools_of_kind

_RECENT_CHATS = 10


@page(Agent, "chat", tab="Chat", order=35, methods=["GET", "POST"])
def chat_tab(request: AdminRequest, agent: Agent) -> HttpResponse:
    chats = agent.conversations.exclude(turn_id=None).order_by("-pk")
    last_state = chats.filter(created_by=request.user).values_list("chat", flat=True).first() or {}
    initial = {"version": request.GET.get("version"), "model": last_state.get("model")}
    form = NewChatForm(request.actor, agent, request.POST or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form, CHAT_FIELDS):
            data = form.cleaned_data
            chat = NewChat.parse({"message": data["message"], "model": data["model"], "draftId": data["version"]})
            return redirect(start_chat(request.actor, agent, chat).result_url)
    listed = chats.select_related("version", "created_by").defer("messages", "chat", "version__stored_config")
    return show(
        request,
        "chat/start.html",
        str(agent),
        tabs_of=agent,
        agent=agent,
        form=form,
        chats=listed[:_RECENT_CHATS],
    )


@page(Conversation, "chat", methods=["GET", "POST"])
def chat_page(request: AdminRequest, conversation: Conversation) -> HttpResponse:
    if not conversation.chat:
        return redirect(conversation)
    form = MessageForm(request.actor, request.POST or None, initial={"model": conversation.chat["model"]})
    if form.is_valid():
        with refusals_shown_on(form, CHAT_FIELDS):
            send_message(request.actor, conversation, ChatMessage.parse(form.cleaned_data))
            return redirect(f"{request.path}#composer")
    # The messages are read again after the turn, so a turn that shows as done is never missing its last steps.
    turn = _turn(conversation)
    conversation.refresh_from_db(fields=["messages"])
    conversation.is_running = not turn.done
    version = conversation.version
    tools = version.config.tools if version else []
    return show(
        request,
        "chat/chat.html",
        str(conversation),
        form=form,
        turn=turn,
        new_chat=conversation.agent.page_url("chat")
        + (f"?version={version.pk}" if version and version.is_draft else ""),
        unanswered=is_unanswered(conversation),
        closed=why_closed(conversation),
        question=question_for_user(conversation.steps, tools),
        has_mcp=bool(tools_of_kind(tools, "mcp")),
        **conversation_context(conversation),
    )


@page(Conversation, "stop", methods=["POST"])
def stop(request: AdminRequest, conversation: Conversation) -> HttpResponse:
    if conversation.is_chat:
        _turn(conversation).stop()
        request.actor.audit("stopped", conversation)
    return redirect(f"{conversation.get_absolute_url()}#composer")


@page(Conversation, "retry", methods=["POST"])
def retry(request: AdminRequest, conversation: Conversation) -> HttpResponse:
    form = TurnForm(request.actor, request.POST)
    asked = NextTurn(model=form.cleaned_data["model"] if form.is_valid() else None)
    return redirect(f"{retry_turn(request.actor, conversation, asked).result_url}#composer")


def _turn(conversation: Conversation) -> Operation:
    return Operation.objects.defer("params").get(pk=conversation.turn_id or 0)


@page(Conversation, "import", detail=False, write=True, methods=["GET", "POST"])
def import_file(request: AdminRequest) -> HttpResponse:
    form = ImportForm(request.actor, request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_shown_on(form, {"file": "file"}):
            file = form.cleaned_data["file"]
            count = len(import_conversations(request.actor, form.cleaned_data["agent"], file, file.name))
            messages.success(request, f"Imported {count:,} conversation{pluralize(count)}.")
            return redirect("admin:agents_conversation_changelist")
    return show(request, "admin/form_page.html", "Import conversations", form=form, submit="Import")
