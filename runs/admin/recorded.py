"""The page that imports recorded conversations."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from pydantic.alias_generators import to_camel

from cases.files import EXTENSIONS
from evalplatform import limits
from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.agents.models import Agent
from evalplatform.errors import Refused
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField
from judging.models import Evaluator
from runs.models import Run
from runs.recorded import import_recorded
from runs.recordings import RecordedOptions
from runs.request import JudgeChoice

_SECTIONS = {
    "Conversations": ["file", "display_name", "agent", "model_name"],
    "Fields in the file": ["messages_field", "case_field", "trial_field", "score_field", "max_score", "pass_score"],
    "Judge them (optional)": ["scoring_items", "ratings", "judge", "instructions", "evaluators"],
}


def _name(label: str, help_text: str, **kwargs: Any) -> forms.CharField:
    options = {"required": False, "max_length": limits.NAME_LENGTH, **kwargs}
    return forms.CharField(label=label, help_text=help_text, **options)


class RecordedForm(ActorForm):
    file = forms.FileField(
        help_text="JSON Lines, JSON or a spreadsheet, with one conversation in each row.",
        widget=forms.FileInput(attrs={"accept": ",".join(EXTENSIONS)}),
    )
    display_name = _name("Name", "The file's name if left empty.")
    model_name = _name("Model", "What to call the model that held these conversations.")
    messages_field = _name("Messages", "A list of messages in OpenAI's format.", initial="messages", required=True)
    case_field = _name("Case", "Rows with the same value here are trials of one case, also in later imports.")
    trial_field = _name("Trial", "If left empty, a case's trials are numbered in the file's order.")
    score_field = _name("Existing score", "A number, or true or false. Write info.reward for a field inside another.")
    max_score = forms.FloatField(label="Highest possible score", initial=1, required=False)
    pass_score = forms.FloatField(label="Passing score", required=False, help_text="The highest if left empty.")
    scoring_items = TextFormField(
        required=False,
        help_text="One on each line. Every conversation is judged on all of them.",
        widget=forms.Textarea(attrs={"rows": 3}),
    )
    ratings = forms.BooleanField(label="Rate correctness and efficiency", required=False)
    instructions = TextFormField(label="Judge instructions", required=False, widget=forms.Textarea(attrs={"rows": 2}))

    def prepare_fields(self) -> None:
        agents = self.actor.editable(Agent).order_by("display_name")
        self.fields["agent"] = forms.ModelChoiceField(agents, required=False, empty_label="None")
        hint = "Needed for scoring items and ratings."
        self.fields["judge"] = ModelSpecField(self.actor, required=False, help_text=hint)
        if evaluators := self.actor.visible(Evaluator).order_by("display_name"):
            widget = forms.CheckboxSelectMultiple
            self.fields["evaluators"] = forms.ModelMultipleChoiceField(evaluators, required=False, widget=widget)

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names if name in self.fields]) for title, names in _SECTIONS.items()]

    def options(self) -> RecordedOptions:
        data = self.cleaned_data
        given = {
            to_camel(name): data[name] for name in RecordedOptions.model_fields if data.get(name) not in (None, "")
        }
        if spec := data["judge"]:
            given["judge"] = JudgeChoice(**dict(spec), instructions=data["instructions"], ratings=data["ratings"])
        elif data["ratings"]:
            raise Refused("Choose a judge: ratings need one.", "judge")
        given["agentId"] = data["agent"] and data["agent"].pk
        given["scoringItems"] = [{"text": line.strip()} for line in data["scoring_items"].splitlines() if line.strip()]
        given["evaluators"] = [{"evaluatorId": evaluator.pk} for evaluator in data.get("evaluators", [])]
        return RecordedOptions.parse(given)


@page(Run, "import_recorded", detail=False, write=True, methods=("GET", "POST"))
def import_page(request: AdminRequest) -> HttpResponse:
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = RecordedForm(request.actor, *sent, initial={"agent": request.GET.get("agent")})
    if form.is_valid():
        with refusals_shown_on(form, {to_camel(name): name for name in form.fields}):
            file = form.cleaned_data["file"]
            return redirect(import_recorded(request.actor, file, file.name, form.options()))
    return show(request, "runs/import_recorded.html", "Import recorded conversations", form=form, submit="Import")
