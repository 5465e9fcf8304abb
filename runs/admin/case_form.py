"""The form that runs a dataset, or a selection of cases."""

import re
from functools import cached_property

from django import forms

from cases.models import Dataset
from evalplatform.agents.models import Agent
from evalplatform.values import JsonObject
from runs.admin.start_form import StartForm, ratings_field


def selected_ids(selection: str) -> list[int]:
    return [int(pk) for pk in re.findall("[0-9]{1,19}", selection)]


class CaseRunForm(StartForm):
    selection = forms.CharField(widget=forms.HiddenInput, required=False)
    ratings = ratings_field()

    def prepare_fields(self) -> None:
        super().prepare_fields()
        self.datasets = self.actor.visible(Dataset).order_by("display_name", "pk")
        self.fields["dataset"] = forms.ModelChoiceField(self.datasets, required=False, empty_label="Choose a dataset")
        self.fields["agent"] = forms.ModelChoiceField(
            self.actor.editable(Agent).order_by("display_name", "pk"),
            required=False,
            empty_label="No agent: the model alone",
            help_text="The run uses its production version: its system prompt and tools.",
        )

    @cached_property
    def case_ids(self) -> list[int]:
        return list(dict.fromkeys(selected_ids(self["selection"].value() or "")))

    def agents_by_dataset(self) -> dict[int, int | None]:
        return dict(self.datasets.values_list("pk", "agent"))

    def clean(self) -> None:
        super().clean()
        # A request holds the ratings inside its judge, so without one it could not ask for them.
        if self.cleaned_data["ratings"] and self.cleaned_data.get("judge", True) is None:
            self.add_error("judge", "Choose a judge: ratings need one.")

    def subject(self) -> JsonObject:
        agent, dataset = self.cleaned_data["agent"], self.cleaned_data["dataset"]
        cases = {"dataset": {"datasetId": dataset.pk}} if dataset else {"caseIds": self.case_ids}
        return {"agentId": agent and agent.pk, **cases}

    def refusal_fields(self) -> dict[str, str]:
        return super().refusal_fields() | {"agentId": "agent", "dataset": "dataset", "caseIds": "dataset"}
