from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from judging.definitions import save_evaluator
from judging.forms import EvaluatorForm
from judging.models import Evaluator


@admin.register(Evaluator, site=site)
class EvaluatorAdmin(ProjectAdmin):
    empty_hint = "An evaluator asks a judge one question about every conversation of a run."
    list_display = ["display_name", "labels", "judge", "created_at"]
    search_fields = ["display_name", "description"]

    def labels(self, evaluator: Evaluator) -> str:
        return ", ".join(f"{label} ({score})" for label, score in evaluator.labels)

    def judge(self, evaluator: Evaluator) -> str:
        return evaluator.judge.model_identifier.model_name


@page(Evaluator, "add", detail=False, write=True, methods=["GET", "POST"])
@page(Evaluator, "change", methods=["GET", "POST"])
def edit(request: AdminRequest, existing: Evaluator | None = None) -> HttpResponse:
    initial = EvaluatorForm.initial_of(existing) if existing else None
    form = EvaluatorForm(request.actor, request.POST or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form, form.API_FIELDS):
            evaluator = existing or Evaluator()
            save_evaluator(request.actor, evaluator, form.body())
            request.actor.audit("changed" if existing else "created", evaluator)
            messages.success(request, f"The evaluator “{evaluator}” is saved.")
            return redirect("admin:judging_evaluator_changelist")
    title = str(existing) if existing else "Add evaluator"
    return show(request, "judging/evaluator.html", title, form=form, submit="Save", evaluator=existing)
