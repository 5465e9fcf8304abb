"""The form that runs one workflow on several models."""

from typing import Any

from django import forms

from evalplatform.agents.inputs import InputRow, rows_of
from evalplatform.agents.models import Workflow
from evalplatform.fields import JsonFormField, TextFormField
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject
from runs.admin.start_form import StartForm
from runs.planning import SHARED_SERVICES
from runs.request import RunRequest

MOST_PARALLEL_RUNS = 5


class _NumberField(forms.FloatField):
    """3 stays 3 in the task that the agent reads."""

    def to_python(self, value: Any) -> Any:
        number = super().to_python(value)
        return int(number) if number is not None and number.is_integer() else number


def _input_field(row: InputRow) -> forms.Field:
    options: dict[str, Any] = {"label": row.name, "help_text": row.description, "required": False}
    field: forms.Field
    if row.type == "boolean":
        choices = [("", "Not given"), ("True", "Yes"), ("False", "No")]
        field = forms.TypedChoiceField(choices=choices, coerce="True".__eq__, empty_value=None, **options)
    elif row.type == "string":
        field = TextFormField(widget=forms.Textarea(attrs={"rows": 1, "class": "growing"}), **options)
    else:
        field = (forms.IntegerField if row.type == "integer" else _NumberField)(**options)
    field.widget.attrs["required"] = row.required
    return field


class WorkflowRunForm(StartForm):
    parallel_runs = forms.IntegerField(
        min_value=1, max_value=MOST_PARALLEL_RUNS, help_text=f"1 to {MOST_PARALLEL_RUNS}. {SHARED_SERVICES}"
    )
    inputs = JsonFormField(help_text="A JSON object, or nothing.", required=False)

    def __init__(
        self, actor: Actor, workflow: Workflow, data: Any = None, *, earlier: RunRequest | None = None
    ) -> None:
        self.workflow = workflow
        super().__init__(actor, data, earlier=earlier)

    def initial_from(self, request: RunRequest) -> JsonObject:
        return super().initial_from(request) | {
            "parallel_runs": min(request.parallel_runs or 1, MOST_PARALLEL_RUNS),
            "inputs": (request.workflow and request.workflow.inputs) or None,
        }

    def prepare_fields(self) -> None:
        super().prepare_fields()
        rows, given = rows_of(self.workflow.input_schema) or [], self.initial["inputs"] or {}
        # The JSON box takes over wherever fields could not hold all the inputs.
        if "inputs" in self.data or given.keys() - {row.name for row in rows}:
            rows = []
        self.input_rows = {f"input_{position}": row for position, row in enumerate(rows)}
        for name, row in self.input_rows.items():
            self.fields[name] = _input_field(row)
            self.initial[name] = given.get(row.name)

    def input_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.input_rows]

    def subject(self) -> JsonObject:
        values = self.cleaned_data
        typed = {row.name: values[name] for name, row in self.input_rows.items() if values[name] not in (None, "")}
        inputs = typed if values["inputs"] is None else values["inputs"]
        return {"workflow": {"workflowId": self.workflow.pk, "inputs": inputs}}

    def refusal_fields(self) -> dict[str, str]:
        return super().refusal_fields() | {"workflow.inputs": "inputs"}

    def has_more_options(self) -> bool:
        """Whether something that is folded away by default is in use or wrong."""
        extras = [self[name] for name in ("evaluators", "budget_usd", "trials", "max_steps", "display_name")]
        in_use = self["evaluators"].value() or self["budget_usd"].value() or str(self["trials"].value()) != "1"
        return bool(in_use or any(self.unfolded.values()) or any(field.errors for field in extras))
