"""Starting a chat and sending it a message. The agent's answer is an operation."""

from django.db import transaction
from pydantic import Field

from evalplatform.agents.conversations import lock, title_of
from evalplatform.agents.models import Agent, AgentVersion, Conversation
from evalplatform.errors import Conflict, Refused
from evalplatform.llm import catalog
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import ModelSpec, Target
from evalplatform.operations.jobs import start_operation
from evalplatform.operations.models import Operation
from evalplatform.teams.access import Actor
from evalplatform.values import FilledText, Id, Value
from runs.chat.state import ChatState, is_users_turn, open_calls, question_for_user
from runs.chat.turn import take_turn
from runs.request import AgenticConfig
from runs.snapshot import Snapshot

_NO_RESULT = "The turn ended before this call had a result. It may or may not have taken effect."


class NextTurn(Value):
    model: ModelSpec | None = Field(None, description="By default, the model of the previous turn.")


class ChatMessage(NextTurn):
    message: FilledText


class NewChat(ChatMessage):
    model: ModelSpec
    draft_id: Id | None = Field(None, description="By default, the chat is with production.")


@transaction.atomic
def start_chat(actor: Actor, agent: Agent, request: NewChat) -> Operation:
    actor.require_edit(agent)
    drafts = agent.versions.filter(number=None)
    version = drafts.filter(pk=request.draft_id).first() if request.draft_id else agent.production
    if version is None:
        raise Refused(f"This agent has no draft with id {request.draft_id}.", "draftId")
    conversation = Conversation(project=actor.project, agent=agent, version=version, created_by=actor.user)
    prompt = version.config.system_prompt
    steps = [Message(role="system", content=prompt)] if prompt else []
    steps.append(Message(role="user", content=request.message))
    conversation.display_name = title_of(steps)
    conversation.save()
    actor.audit("started", conversation)
    return _start_turn(actor, conversation, version, steps, ChatState(model=request.model))


@transaction.atomic
def send_message(actor: Actor, conversation: Conversation, request: ChatMessage) -> Operation:
    conversation, version = _idle(actor, conversation)
    if question := question_for_user(conversation.steps, version.config.tools):
        added = [Message(role="tool", content=request.message, tool_call_id=question.id)]
    else:
        added = [*_closed_calls(conversation.steps), Message(role="user", content=request.message)]
    actor.audit("sent a message to", conversation)
    return _go_on(actor, conversation, version, added, request.model)


@transaction.atomic
def retry_turn(actor: Actor, conversation: Conversation, request: NextTurn) -> Operation:
    """Go on from the last stored step of a turn that failed or was stopped."""
    conversation, version = _idle(actor, conversation)
    if not is_unanswered(conversation):
        raise Conflict("The agent has answered, so there is nothing to try again.")
    actor.audit("retried", conversation)
    return _go_on(actor, conversation, version, _closed_calls(conversation.steps), request.model)


def is_unanswered(conversation: Conversation) -> bool:
    return bool(conversation.version and not is_users_turn(conversation.steps, conversation.version.config.tools))


def why_closed(conversation: Conversation) -> str:
    """Empty if the conversation can go on. One chat never mixes two configurations."""
    version = conversation.version
    if not conversation.is_chat:
        return "This conversation was recorded elsewhere, so it cannot be continued here."
    if version is None:
        return "This chat's draft has been discarded, so the chat cannot go on."
    if version.edited_at and version.edited_at > conversation.created_at:
        return "This chat's draft has been edited since. Only a new chat can try it as it is now."
    return ""


def _idle(actor: Actor, conversation: Conversation) -> tuple[Conversation, AgentVersion]:
    """The chat, locked, and its version, if it can take another turn now."""
    actor.require_edit(conversation)
    conversation = lock(conversation)
    if reason := why_closed(conversation):
        raise Conflict(reason)
    if conversation.is_running:
        raise Conflict("The agent is still answering. Wait for it, or stop it.")
    assert conversation.version
    return conversation, conversation.version


def _closed_calls(steps: list[Message]) -> list[Message]:
    # A stopped or failed turn can leave calls open. They must not be sent again, and providers refuse them as they are.
    return [Message(role="tool", content=_NO_RESULT, tool_call_id=call.id, is_error=True) for call in open_calls(steps)]


def _go_on(
    actor: Actor, conversation: Conversation, version: AgentVersion, added: list[Message], model: ModelSpec | None
) -> Operation:
    state, steps = ChatState.model_validate(conversation.chat), conversation.steps
    if model and model.model_identifier != state.model.model_identifier:
        steps = [step.model_copy(update={"raw": None}) for step in steps]  # only its own model can read it
    state.model = model or state.model
    state.tool_state.pop("mcp", None)  # those sessions closed with the last turn, and this one opens its own
    return _start_turn(actor, conversation, version, [*steps, *added], state)


def _start_turn(
    actor: Actor, conversation: Conversation, version: AgentVersion, steps: list[Message], state: ChatState
) -> Operation:
    target = catalog.resolve(actor, state.model, "model")
    _require_usable(version, target)
    snapshot = Snapshot(models=[target], tools=version.config.tools, max_steps=AgenticConfig().max_steps)
    operation = start_operation(
        actor,
        take_turn,
        f"Chat: {conversation}",
        {"conversationId": conversation.pk, "snapshot": snapshot.stored()},
        agent=conversation.agent,
        resumable=not snapshot.is_live,
    )
    operation.result, operation.result_url = {"conversationId": conversation.pk}, conversation.page_url("chat")
    operation.save(update_fields=["result", "result_url"])
    conversation.turn_id, conversation.chat = operation.pk, state.model_dump()
    conversation.set_steps(steps)
    conversation.save()
    return operation


def _require_usable(version: AgentVersion, target: Target) -> None:
    if version.config.tools and not target.supports_tools:
        raise Refused(f"{target.label} cannot call tools, and this agent has some.", "model")
    if unanswered := [tool.definition.name for tool in version.config.tools if not tool.implementation]:
        raise Refused(
            f"{version} has no implementation of the tool {unanswered[0]}. Give the tool one, then take the library's "
            "changes on the agent's or the draft's page."
        )
