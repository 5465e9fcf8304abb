"""Asking for candidate cases from a conversation, and reviewing them."""

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from cases.design import review
from cases.design.duplicates import current_duplicates
from cases.design.models import Candidate
from cases.design.proposing import MOST_CANDIDATES, DesignRequest, require_designable, start_design
from cases.forms import CaseForm
from cases.library import dataset_of
from cases.models import Dataset
from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents.admin.agents import id_in
from evalplatform.agents.admin.versions import ReachedThroughAgent
from evalplatform.agents.models import Conversation
from evalplatform.errors import Refused
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField

admin.register(Candidate, site=site)(ReachedThroughAgent)


class DesignForm(ActorForm):
    dataset = forms.ModelChoiceField(Dataset.objects.none(), label="Dataset for the accepted cases")
    max_candidates = forms.IntegerField(
        label="Most candidates",
        min_value=1,
        max_value=MOST_CANDIDATES,
        initial=DesignRequest.model_fields["max_candidates"].default,
    )
    instructions = TextFormField(
        label="What should the cases test?", required=False, help_text="Optional.", widget=forms.Textarea({"rows": 2})
    )

    def prepare_fields(self) -> None:
        self.fields["dataset"].queryset = self.actor.editable(Dataset).order_by("display_name")  # type: ignore[attr-defined]
        self.fields["model"] = ModelSpecField(self.actor, label="Model")
        self.order_fields(["model"])


@page(Candidate, "add", detail=False, write=True, methods=["GET", "POST"])
def design(request: AdminRequest) -> HttpResponse:
    if not (conversation_id := id_in(request, "conversation")):
        return redirect("admin:agents_conversation_changelist")
    conversation = get_object_or_404(request.actor.visible(Conversation), pk=conversation_id)
    try:
        require_designable(conversation)
    except Refused as unmet:
        return show(request, "design/start.html", "Design cases", conversation=conversation, unmet=unmet)
    form = DesignForm(request.actor, request.POST or None, initial={"dataset": dataset_of(conversation.agent)})
    if form.is_valid():
        with refusals_shown_on(form, {"model": "model"}):
            asked = {name: value for name, value in form.cleaned_data.items() if name != "dataset"}
            body = DesignRequest.parse({"conversationId": conversation.pk, **asked})
            return redirect(start_design(request.actor, form.cleaned_data["dataset"], body))
    context = {"conversation": conversation, "form": form, "submit": "Propose cases"}
    return show(request, "design/start.html", "Design cases", **context)


@page(Conversation, "candidates")
def candidates_page(request: AdminRequest, conversation: Conversation) -> HttpResponse:
    candidates = list(conversation.candidates.select_related("dataset").order_by("pk"))
    duplicates = current_duplicates(candidates)
    editable = set(request.actor.editable(Candidate).filter(conversation=conversation).values_list("pk", flat=True))
    return show(
        request,
        "design/candidates.html",
        "Cases from a conversation",
        conversation=conversation,
        candidates=[(each, duplicates[each.pk], each.pk in editable) for each in candidates],
        saved=conversation.cases.select_related("dataset").order_by("pk"),
    )


@page(Candidate, "change", write=True, methods=["GET", "POST"])
def edit(request: AdminRequest, candidate: Candidate) -> HttpResponse:
    actor = request.actor
    form = CaseForm(actor, request.POST or None, row=candidate.row)
    if form.is_valid():
        with refusals_shown_on(form):
            if "accept" in request.POST:
                review.accept(actor, candidate, form.value)
                return _accepted(request, candidate)
            review.revise(actor, candidate, form.value)
            actor.audit("changed", candidate)
            return redirect(candidate.conversation.page_url("candidates"))
    duplicates = current_duplicates([candidate])[candidate.pk]
    return show(request, "design/edit.html", "Edit candidate", candidate=candidate, form=form, duplicates=duplicates)


@page(Candidate, "accept", methods=["POST"])
def accept(request: AdminRequest, candidate: Candidate) -> HttpResponse:
    review.accept(request.actor, candidate)
    return _accepted(request, candidate)


def _accepted(request: AdminRequest, candidate: Candidate) -> HttpResponse:
    messages.success(request, f"The case is saved in {candidate.dataset}.")
    return redirect(candidate.conversation.page_url("candidates"))


@page(Candidate, "drop", methods=["POST"])
@transaction.atomic
def drop(request: AdminRequest, candidate: Candidate) -> HttpResponse:
    request.actor.audit("deleted", candidate)
    candidate.delete()
    return redirect(candidate.conversation.page_url("candidates"))
