from evalplatform.agents.admin import agents, conversations, versions, workflows

__all__ = ["agents", "conversations", "versions", "workflows"]
