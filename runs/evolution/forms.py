"""The forms of self-evolution. Each builds the request that the API takes."""

from typing import Any

from django import forms

from cases.models import Dataset
from evalplatform import limits
from evalplatform.admin.forms import ActorForm
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField
from evalplatform.values import JsonObject
from runs.evolution.bench import MOST_CASES
from runs.evolution.checking import CheckRequest
from runs.evolution.improving import MOST_ROUNDS, ImproveRequest
from runs.request import RunRequest

# From the API's names of fields to the forms'.
FIELDS = {
    "model": "model",
    "testedModel": "tested_model",
    "judge": "judge",
    "userModel": "user_model",
    "datasetId": "dataset",
    "budgetUsd": "budget_usd",
}


class GroupingForm(ActorForm):
    model_label = "Model that groups the failures"

    def prepare_fields(self) -> None:
        super().prepare_fields()
        self.fields = {"model": ModelSpecField(self.actor, label=self.model_label), **self.fields}


class WriterForm(GroupingForm):
    model_label = "Model that writes the draft"

    instructions = TextFormField(
        label="Guidance for it",
        required=False,
        max_length=limits.NOTE_LENGTH,
        help_text="Optional, such as “Keep the prompt short”.",
        widget=forms.Textarea({"rows": 2}),
    )


class _BenchForm(ActorForm):
    dataset = forms.ModelChoiceField(
        Dataset.objects.none(), label="Cases from", required=False, empty_label="The evaluation's datasets"
    )
    trials = forms.IntegerField(min_value=1, max_value=limits.TRIALS_PER_RUN, initial=1)
    budget_usd = forms.FloatField(
        label="Budget in US dollars", required=False, help_text="Optional. For all of its model calls together."
    )

    def prepare_fields(self) -> None:
        self.fields["dataset"].queryset = self.actor.visible(Dataset).order_by("display_name")  # type: ignore[attr-defined]
        if not self.initial.get("tested_model"):
            self.fields["dataset"].empty_label = "The agent's datasets"  # type: ignore[attr-defined]
        self.fields |= {
            "tested_model": ModelSpecField(self.actor, label="Model to test"),
            "judge": ModelSpecField(self.actor, label="Judge", required=False),
            "user_model": ModelSpecField(self.actor, label="User model", required=False, only={"can_play_user": True}),
        }
        self.order_fields(["instructions", "rounds", "tested_model", "judge", "user_model"])

    def body(self) -> JsonObject:
        values = dict(self.cleaned_data)
        dataset, judge = values.pop("dataset"), values.pop("judge")
        return values | {"datasetId": dataset and dataset.pk, "judge": judge and dict(judge)}


class CheckForm(_BenchForm):
    max_held_out = forms.IntegerField(
        label="Most held-out cases",
        min_value=1,
        max_value=MOST_CASES,
        initial=CheckRequest.model_fields["max_held_out"].default,
    )


class ImproveForm(WriterForm, _BenchForm):
    rounds = forms.IntegerField(
        label="Most rounds", min_value=1, max_value=MOST_ROUNDS, initial=ImproveRequest.model_fields["rounds"].default
    )
    max_cases = forms.IntegerField(
        label="Most cases",
        min_value=1,
        max_value=MOST_CASES,
        initial=ImproveRequest.model_fields["max_cases"].default,
        help_text="They are split in three: training, validation and test.",
    )


def bench_initial(settings: JsonObject) -> dict[str, Any]:
    request = RunRequest.parse(settings)
    return {
        "tested_model": next(iter(request.models), None),
        "judge": request.judge and request.judge.model,
        "user_model": request.agentic_inference_config.user_model_spec,
        "trials": request.trials,
    }
