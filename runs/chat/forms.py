from typing import Any

from django import forms

from evalplatform.admin.forms import ActorForm
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.models import Agent
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField
from evalplatform.teams.access import Actor

CHAT_FIELDS = {"message": "message", "model": "model", "draftId": "version"}


class TurnForm(ActorForm):
    def prepare_fields(self) -> None:
        self.fields["model"] = ModelSpecField(self.actor, label="Model")


class MessageForm(TurnForm):
    message = TextFormField(widget=forms.Textarea(attrs={"rows": 3, "autofocus": True, "data-send": True}))


class NewChatForm(MessageForm):
    version = forms.TypedChoiceField(label="Chat with", coerce=int, required=False, empty_value=None)

    def __init__(self, actor: Actor, agent: Agent, data: Any = None, **kwargs: Any) -> None:
        self.agent = agent
        super().__init__(actor, data, **kwargs)

    def prepare_fields(self) -> None:
        super().prepare_fields()
        drafts = self.agent.versions.filter(number=None).order_by("-pk")
        versions = [
            ("", f"Production ({str(self.agent.production).lower()})", _live_tools(self.agent.config)),
            *((str(draft.pk), str(draft), _live_tools(draft.config)) for draft in drafts),
        ]
        self.offers_live_tools = any(live for *_, live in versions)
        self.fields["version"].choices = [  # type: ignore[attr-defined]
            (pk, f"{name}, with live tools: {live}" if live else name) for pk, name, live in versions
        ]
        self.order_fields(["version", "model", "message"])


def _live_tools(config: AgentConfig) -> str:
    return ", ".join(tool.definition.name for tool in config.tools if tool.implementation and tool.implementation.live)


class ImportForm(ActorForm):
    agent = forms.ModelChoiceField(Agent.objects.none(), empty_label="Choose the agent that had them")
    file = forms.FileField(
        help_text="JSON Lines, JSON or YAML. Each conversation is an object with “messages” in OpenAI's format; add "
        "“running”: true if it has not finished. Other fields are kept as metadata."
    )

    def prepare_fields(self) -> None:
        self.fields["agent"].queryset = self.actor.editable(Agent).order_by("display_name")  # type: ignore[attr-defined]
