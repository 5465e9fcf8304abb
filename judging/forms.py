from itertools import zip_longest
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from pydantic.alias_generators import to_camel

from evalplatform.admin.forms import ActorForm
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField
from judging.definitions import EvaluatorBody
from judging.models import Evaluator

Rows = list[tuple[str, Any]]


class PairsWidget(forms.Widget):
    """Rows of a name and a value, which the user can add to and remove."""

    use_fieldset = True

    def __init__(self, noun: str, value_title: str, value_type: str) -> None:
        super().__init__()
        self.titles = {"noun": noun, "value_title": value_title, "value_type": value_type}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Rows:
        rows = zip_longest(data.getlist(f"{name}_key"), data.getlist(f"{name}_value"), fillvalue="")
        return [(key.strip(), value.strip()) for key, value in rows if key.strip() or value.strip()]

    def render(self, name: str, value: Rows | None, attrs: Any = None, renderer: Any = None) -> SafeString:
        context = {"name": name, "rows": value, "classes": self.attrs.get("class", ""), **self.titles}
        return mark_safe(render_to_string("judging/pairs.html", context))


class PairsField(forms.Field):
    """Cleans to a dict, with each value cleaned by `values`."""

    def __init__(self, noun: str, value_title: str, values: forms.Field, **kwargs: Any) -> None:
        self.noun, self.values = noun, values
        super().__init__(widget=PairsWidget(noun, value_title, values.widget.input_type), required=False, **kwargs)

    def to_python(self, value: Rows | None) -> dict[str, Any]:
        pairs = {}
        for key, text in value or ():
            if not key:
                raise forms.ValidationError(f"The row with “{text}” has no {self.noun}.")
            if key in pairs:
                raise forms.ValidationError(f"The {self.noun} “{key}” is listed twice.")
            try:
                pairs[key] = self.values.clean(text)
            except forms.ValidationError as error:
                raise forms.ValidationError(f"“{key}”: {error.messages[0]}") from None
        return pairs


class EvaluatorForm(ActorForm):
    API_FIELDS = {
        "displayName": "display_name",
        "params.prompt": "prompt",
        "params.judgmentScores": "judgment_scores",
        "params.modelIdentifier": "judge",
    }

    display_name = forms.CharField(label="Name")
    description = TextFormField(required=False, widget=forms.Textarea({"rows": 2}), help_text="For your team only.")
    prompt = TextFormField(
        widget=forms.Textarea({"rows": 6}),
        help_text="What the judge should decide, and when each label applies. The conversation is added for you.",
    )
    judgment_scores = PairsField(
        "label",
        "Score",
        forms.FloatField(error_messages={"required": "Give it a score."}),
        label="Labels",
        initial=[("Yes", "1"), ("No", "0")],
        help_text="The judge picks one label. A higher score is better.",
    )
    data_fields = PairsField(
        "field",
        "Title shown to the judge",
        forms.CharField(required=False),
        label="Fields of the case to show the judge",
        help_text="Names from each case’s metadata, such as an expected answer. A case that lacks one gets no score.",
    )
    include_conversation_system = forms.BooleanField(
        label="Show the judge the system prompt", required=False, initial=True
    )
    is_multiturn = forms.BooleanField(
        label="Show the judge the whole conversation",
        required=False,
        initial=True,
        help_text="Otherwise it sees only the last user message and the answer to it.",
    )

    def prepare_fields(self) -> None:
        self.fields["judge"] = ModelSpecField(self.actor, label="Judge model")

    @classmethod
    def initial_of(cls, evaluator: Evaluator) -> dict[str, Any]:
        return {name: getattr(evaluator, name) for name in [*cls.base_fields, "judge"]} | {
            "judgment_scores": evaluator.labels,
            "data_fields": evaluator.fields_shown,
        }

    def body(self) -> EvaluatorBody:
        params = {to_camel(name): value for name, value in self.cleaned_data.items()}
        params |= params.pop("judge").stored()
        return EvaluatorBody.parse(
            {"displayName": params.pop("displayName"), "description": params.pop("description"), "params": params}
        )
