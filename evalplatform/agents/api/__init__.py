from evalplatform.agents.api.agents import Agents, Workflows
from evalplatform.agents.api.conversations import Conversations
from evalplatform.agents.api.versions import Drafts, Versions

__all__ = ["Agents", "Conversations", "Drafts", "Versions", "Workflows"]
