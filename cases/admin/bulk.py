"""What can be done to a selection of cases, or to all that a list shows."""

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect

from cases import exports, library
from cases.admin.listing import BulkTagsForm
from cases.admin.scope import ListQuery, Scope, address, way_back
from cases.models import Case
from evalplatform.admin.pages import page
from evalplatform.admin.site import AdminRequest
from evalplatform.errors import Refused
from evalplatform.values import Id, Value
from judging.items import counted


class _Selection(Value):
    selection: list[Id]


@page(Case, "export", detail=False)
def export(request: AdminRequest) -> StreamingHttpResponse:
    query = ListQuery.of(request)
    scope = Scope.of(request.actor, query)
    return exports.export_cases(str(scope.owner or "cases"), query.format, query.narrow(scope.cases))


@page(Case, "tag_selected", detail=False, methods=("POST",))
def tag_selected(request: AdminRequest) -> HttpResponse:
    ids, form = _selected_ids(request), BulkTagsForm(request.POST)
    if not form.is_valid():
        raise Refused(str(form.errors["tags"][0]))
    names, removing = form.cleaned_data["tags"], "remove" in request.POST
    library.tag_cases(request.actor, ids, add=[] if removing else names, remove=names if removing else [])
    done = "Removed {} from {}." if removing else "Added {} to {}."
    return _done(request, done.format(", ".join(f"“{name}”" for name in names), counted(len(ids), "case")))


@page(Case, "delete_selected", detail=False, methods=("POST",))
def delete_selected(request: AdminRequest) -> HttpResponse:
    deleted = library.delete_cases(request.actor, _selected_ids(request))
    return _done(request, f"Deleted {counted(deleted, 'case')}. Past evaluations keep their own copies.")


def _selected_ids(request: AdminRequest) -> list[int]:
    if not (selection := request.POST.get("selection")):
        raise Refused("Select at least one case.")
    return sorted(set(_Selection.parse({"selection": selection.split(",")}).selection))


def _done(request: AdminRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(way_back(request, address("changelist", request.actor.project)))
