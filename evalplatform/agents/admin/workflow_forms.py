"""Forms to pick a workflow and to edit one. Its inputs are rows, or a JSON Schema for what rows cannot say."""

from collections import Counter
from typing import Any

from django import forms

from evalplatform import limits
from evalplatform.admin.forms import ActorForm, Styled
from evalplatform.agents.changes import WorkflowBody
from evalplatform.agents.config import FrozenWorkflow
from evalplatform.agents.inputs import INPUT_TYPES, InputRow, rows_of, schema_of
from evalplatform.agents.models import Agent
from evalplatform.errors import Refused
from evalplatform.fields import JsonFormField, TextFormField
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject

WORKFLOW_FIELDS = {"displayName": "display_name", "instructions": "instructions", "inputSchema": "input_schema"}


class InputForm(Styled, forms.Form):
    name = forms.CharField(max_length=limits.NAME_LENGTH)
    type = forms.ChoiceField(choices=list(INPUT_TYPES.items()), initial="string")
    required = forms.BooleanField(required=False, initial=True)
    description = forms.CharField(required=False)


InputFormSet = forms.formset_factory(InputForm, extra=0, can_delete=True)


class WorkflowForm(ActorForm):
    display_name = forms.CharField(label="Name", max_length=limits.NAME_LENGTH)
    instructions = TextFormField(help_text="The task that the agent is given. The inputs of a run are listed after it.")
    inputs_as = forms.ChoiceField(
        label="Inputs",
        choices=[("rows", "A list of named inputs"), ("schema", "A JSON Schema (advanced)")],
        widget=forms.RadioSelect,
    )
    input_schema = JsonFormField(label="JSON Schema", required=False)

    def __init__(self, actor: Actor, workflow: FrozenWorkflow | None, data: Any = None) -> None:
        self.previous = workflow.input_schema if workflow else None
        rows = rows_of(self.previous)
        initial = {**dict(workflow or {}), "inputs_as": "schema" if rows is None else "rows"}
        super().__init__(actor, data, initial=initial)
        self.rows = InputFormSet(data, prefix="inputs", initial=[row._asdict() for row in rows or []])
        self.as_rows = self["inputs_as"].value() == "rows"
        if self.is_bound and self.as_rows:
            # The box is out of sight, so whatever it holds must not stand in the way.
            box = self.fields["input_schema"]
            self.fields["input_schema"] = forms.CharField(label=box.label, required=False, widget=box.widget)

    def is_valid(self) -> bool:
        return super().is_valid() and (not self.as_rows or self.rows.is_valid())

    def body(self) -> WorkflowBody:
        data = self.cleaned_data
        schema = self._schema_of_rows() if self.as_rows else data["input_schema"]
        return WorkflowBody.parse(
            {"displayName": data["display_name"], "instructions": data["instructions"], "inputSchema": schema}
        )

    def _schema_of_rows(self) -> JsonObject | None:
        kept = [form.cleaned_data for form in self.rows if form.cleaned_data and not form.cleaned_data["DELETE"]]
        rows = [InputRow(*(data[name] for name in InputRow._fields)) for data in kept]
        if repeated := [name for name, count in Counter(row.name for row in rows).items() if count > 1]:
            raise Refused(f"Two inputs are named “{repeated[0]}”.")
        return schema_of(rows, self.previous)


class WorkflowPicker(ActorForm):
    def __init__(self, actor: Actor, agent_id: int | None, workflow_id: int | None) -> None:
        self.agents = list(actor.visible(Agent).order_by("display_name", "pk"))
        self.agent = next((agent for agent in self.agents if agent.pk == agent_id), next(iter(self.agents), None))
        self.workflows = list(self.agent.workflows.order_by("display_name", "pk")) if self.agent else []
        self.workflow = next((workflow for workflow in self.workflows if workflow.pk == workflow_id), None)
        super().__init__(actor, initial={"agent": agent_id, "workflow": workflow_id})

    def prepare_fields(self) -> None:
        agents = [(agent.pk, str(agent)) for agent in self.agents]
        workflows = [("", "Choose a workflow"), *((workflow.pk, str(workflow)) for workflow in self.workflows)]
        for name, choices in (("agent", agents), ("workflow", workflows)):
            widget = forms.Select(attrs={"data-autosubmit": True})
            self.fields[name] = forms.ChoiceField(choices=choices, required=False, widget=widget)
