from evalplatform.agents.api import Agents, Conversations
from evalplatform.agents.models import Agent, Conversation
from evalplatform.api.base import verb
from evalplatform.api.protocol import uploaded_file
from evalplatform.operations.api import OperationReply, present_operation
from evalplatform.values import Id, Value
from runs.chat.importing import import_conversations
from runs.chat.sending import ChatMessage, NewChat, NextTurn, retry_turn, send_message, start_chat


class ConversationImport(Value):
    agent_id: Id


class ImportedConversations(Value):
    conversation_ids: list[int]


@verb(Agents, "chat", body=NewChat, reply=OperationReply)
def chat(view: Agents, agent: Agent, body: NewChat) -> OperationReply:
    """Start a chat with production or a draft. The operation's result has `conversationId`, and then `reply`."""
    return present_operation(start_chat(view.actor, agent, body))


@verb(Conversations, "send", body=ChatMessage, reply=OperationReply)
def send(view: Conversations, conversation: Conversation, body: ChatMessage) -> OperationReply:
    """Send a chat its next message. 409 while the agent is still answering."""
    return present_operation(send_message(view.actor, conversation, body))


@verb(Conversations, "retry", body=NextTurn, reply=OperationReply)
def retry(view: Conversations, conversation: Conversation, body: NextTurn) -> OperationReply:
    """Go on with a turn that failed or was stopped. A tool call that had no result is not sent again."""
    return present_operation(retry_turn(view.actor, conversation, body))


@verb(Conversations, "import", detail=False, upload=True, body=ConversationImport, reply=ImportedConversations)
def import_file(view: Conversations, body: ConversationImport) -> ImportedConversations:
    """Record the conversations of a file: all of them, or none."""
    agent = view.actor.pick(Agent, body.agent_id, "agentId")
    imported = import_conversations(view.actor, agent, *uploaded_file(view.request))
    return ImportedConversations(conversation_ids=[conversation.pk for conversation in imported])
