from typing import Any

from django import forms

from evalplatform.admin.forms import ActorForm
from evalplatform.agents.models import Agent
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField
from evalplatform.teams.access import Actor

CHAT_FIELDS = {"message": "message", "model": "model", "draftId": "version"}


class MessageForm(ActorForm):
    message = TextFormField(widget=forms.Textarea(attrs={"rows": 3, "autofocus": True, "data-send": True}))

    def prepare_fields(self) -> None:
        self.fields["model"] = ModelSpecField(self.actor, label="Model")


class NewChatForm(MessageForm):
    version = forms.TypedChoiceField(label="Chat with", coerce=int, required=False, empty_value=None)

    def __init__(self, actor: Actor, agent: Agent, data: Any = None, **kwargs: Any) -> None:
        self.agent = agent
        super().__init__(actor, data, **kwargs)

    def prepare_fields(self) -> None:
        super().prepare_fields()
        drafts = self.agent.versions.filter(number=None).only("pk", "agent", "number").order_by("-pk")
        production = ("", f"Production ({str(self.agent.production).lower()})")
        self.fields["version"].choices = [production, *((draft.pk, str(draft)) for draft in drafts)]  # type: ignore[attr-defined]
        self.order_fields(["version", "model", "message"])


class ImportForm(ActorForm):
    agent = forms.ModelChoiceField(Agent.objects.none(), empty_label="Choose the agent that had them")
    file = forms.FileField(
        help_text="JSON Lines, JSON or YAML. Each conversation is an object with “messages” in OpenAI's format; add "
        "“running”: true if it has not finished. Other fields are kept as metadata."
    )

    def prepare_fields(self) -> None:
        self.fields["agent"].queryset = self.actor.editable(Agent).order_by("display_name")  # type: ignore[attr-defined]
