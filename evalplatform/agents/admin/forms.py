"""Forms for an agent's name, editors, prompt and tools."""

from typing import Any, NamedTuple

from django import forms

from evalplatform import limits
from evalplatform.admin.forms import ActorForm
from evalplatform.agents.changes import SetupChanges
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.editors import candidates
from evalplatform.agents.library import library_tools
from evalplatform.agents.models import Agent
from evalplatform.fields import TextFormField
from evalplatform.teams.access import Actor

SETUP_FIELDS = {"systemPrompt": "system_prompt", "tool": "tools"}


class ToolChoice(NamedTuple):
    name: str
    description: str


class SetupForm(ActorForm):
    system_prompt = TextFormField(
        required=False,
        widget=forms.Textarea(attrs={"rows": 14}),
        help_text="What the agent is told before every conversation.",
    )
    tools = forms.TypedMultipleChoiceField(coerce=int, required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, actor: Actor, config: AgentConfig, data: Any = None, **kwargs: Any) -> None:
        self.config = config
        library = library_tools(actor).order_by("tool_name", "pk").values_list("pk", "tool_name", "description")
        held = {tool.id: tool.described(None).definition for tool in config.tools}
        self.tool_choices = {pk: ToolChoice(tool.name, tool.description) for pk, tool in held.items()}
        self.tool_choices |= {pk: ToolChoice(*rest) for pk, *rest in library if pk not in held}
        super().__init__(actor, data, **kwargs)

    def prepare_fields(self) -> None:
        self.initial.update(system_prompt=self.config.system_prompt, tools=[tool.id for tool in self.config.tools])
        self.initial.update({f"description_{tool.id}": tool.own_description for tool in self.config.tools})
        self.fields["tools"].choices = [(pk, tool.name) for pk, tool in self.tool_choices.items()]  # type: ignore[attr-defined]
        for pk, tool in self.tool_choices.items():
            self.fields[f"description_{pk}"] = TextFormField(
                label=f"This agent's own description of {tool.name}",
                help_text="Leave it empty to use the library's.",
                required=False,
                widget=forms.Textarea(attrs={"rows": 2}),
            )

    def tool_rows(self) -> list[tuple[Any, ToolChoice, forms.BoundField]]:
        boxes = zip(self["tools"], self.tool_choices.items(), strict=True)
        return [(box, tool, self[f"description_{pk}"]) for box, (pk, tool) in boxes]

    def changes(self) -> SetupChanges:
        data = self.cleaned_data
        described = [pk for pk in data["tools"] if f"description_{pk}" in self.changed_data]
        # A browser rewrites line breaks even in text that nobody touched.
        untouched = data["system_prompt"] == self.fields["system_prompt"].to_python(self.config.system_prompt)
        return SetupChanges.parse(
            {
                "systemPrompt": None if untouched else data["system_prompt"],
                "toolIds": data["tools"],
                "refreshTools": False,  # library changes are shown and published on their own, never slipped in
                "toolDescriptions": {str(pk): data[f"description_{pk}"].strip() or None for pk in described},
            }
        )


class NewAgentForm(SetupForm):
    display_name = forms.CharField(label="Name", max_length=limits.NAME_LENGTH)


class DraftForm(SetupForm):
    rationale = TextFormField(
        label="Why this change?",
        required=False,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="Optional. It is shown in the agent's history.",
    )


class SettingsForm(ActorForm):
    display_name = forms.CharField(label="Name", max_length=limits.NAME_LENGTH)

    def __init__(self, actor: Actor, agent: Agent, data: Any = None) -> None:
        self.agent = agent
        super().__init__(actor, data, initial={"display_name": agent.display_name})

    def prepare_fields(self) -> None:
        if self.actor.is_admin:
            self.fields["editors"] = forms.MultipleChoiceField(
                label="This agent's own editors",
                choices=[(user.username, user.username) for user in candidates(self.actor, self.agent)],
                initial=[user.username for user in self.agent.editors.all()],
                required=False,
                widget=forms.CheckboxSelectMultiple,
                help_text="If you tick anyone, only they and the project's admins may edit, publish and evaluate this "
                "agent. They still need the editor role in the project.",
            )
