"""Adding, changing and reading one case."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from cases import library
from cases.admin.destination import DestinationForm
from cases.admin.scope import address, home_of, way_back
from cases.forms import CaseForm
from cases.models import Case
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest


@page(Case, "add", detail=False, write=True, methods=("GET", "POST"))
def add(request: AdminRequest) -> HttpResponse:
    actor, copied = request.actor, request.GET.get("copy", "")
    original = get_object_or_404(actor.visible(Case), pk=copied) if copied.isdecimal() else None
    place = DestinationForm.of(request)
    form = CaseForm(actor, request.POST or None, row=library.row_of(original) if original else None)
    if place.is_valid() and form.is_valid():
        with refusals_shown_on(form):
            case = Case(dataset=place.destination())
            library.save_case(actor, case, form.value)
            actor.audit("created", case)
            return _saved(request, case)
    back = way_back(request, address("changelist", actor.project))
    return show(request, "cases/case.html", "Add case", form=form, place=place, back=back)


@page(Case, "change", methods=("GET", "POST"))
def change(request: AdminRequest, case: Case) -> HttpResponse:
    actor, row = request.actor, library.row_of(case)
    form = CaseForm(actor, request.POST or None, row=row) if actor.can_edit(case) else None
    if form and form.is_valid():
        with refusals_shown_on(form):
            library.save_case(actor, case, form.value)
            actor.audit("changed", case)
            return _saved(request, case)
    back = way_back(request, home_of(case.dataset))
    copy_url = address("add", actor.project, dataset=case.dataset_id, copy=case.pk, back=back)
    context = {
        "case": case,
        "tags": row.tags,
        "metadata": row.metadata.items(),
        "form": form,
        "back": back,
        "copy_url": copy_url,
    }
    return show(request, "cases/case.html", f"Case in {case.dataset}", **context)


def _saved(request: AdminRequest, case: Case) -> HttpResponse:
    messages.success(request, f"Saved “{case}”.")
    back = way_back(request, home_of(case.dataset))
    if "another" in request.POST:
        return redirect(address("add", request.actor.project, dataset=case.dataset_id, back=back))
    return redirect(back)
