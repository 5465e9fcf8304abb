"""The list of cases: the Cases page, a dataset's page and an agent's Cases tab."""

from collections.abc import Iterable
from heapq import nlargest
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import Count, QuerySet
from django.db.models.functions import Left
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render

from cases import tagging
from cases.admin.scope import ListQuery, Scope
from cases.forms.parts import TagsField
from cases.models import Case, Dataset, Tag
from evalplatform.admin.forms import ProjectModelForm, Styled
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.agents.models import Agent
from evalplatform.bulk import id_list
from evalplatform.teams.access import Actor

PAGE_SIZE = 50
_TAGS_OFFERED = 300
_TASK_SHOWN = 300


class FilterForm(Styled, forms.Form):
    q = forms.CharField(label="Search", required=False, widget=forms.SearchInput({"placeholder": "Tasks and items"}))
    tag = forms.ChoiceField(label="Tag", required=False, widget=forms.Select({"data-autosubmit": ""}))
    dataset = forms.ChoiceField(label="Dataset", required=False, widget=forms.Select({"data-autosubmit": ""}))
    grouped = forms.BooleanField(
        label="Group by tag", required=False, widget=forms.CheckboxInput({"data-autosubmit": ""})
    )


class BulkTagsForm(Styled, forms.Form):
    tags = TagsField(label="Tags to add or remove", error_messages={"required": "Type one or more tags first."})

    def prepare_fields(self) -> None:
        tags = self.fields["tags"]
        tags.widget.attrs |= {"placeholder": "Tags", "aria-label": tags.label}


class DatasetNameForm(ProjectModelForm):
    class Meta:
        model = Dataset
        fields = ["display_name"]


@page(Agent, "cases", tab="Cases", order=10)
def agent_cases(request: AdminRequest, agent: Agent) -> HttpResponse:
    return show_cases(request, Scope(request.actor, agent), tabs_of=agent)


@page(Dataset, "change")
def dataset_cases(request: AdminRequest, dataset: Dataset) -> HttpResponse:
    return show_cases(request, Scope(request.actor, dataset), dataset=dataset)


@page(Dataset, "rename", write=True, methods=("GET", "POST"))
def rename_dataset(request: AdminRequest, dataset: Dataset) -> HttpResponse:
    title = f"Rename {dataset}"
    form = DatasetNameForm(request.POST or None, instance=dataset)
    if form.is_valid():
        request.actor.audit("changed", form.save(), "name")
        messages.success(request, "The dataset was renamed.")
        return redirect(dataset)
    return show(request, "admin/form_page.html", title, form=form, submit="Rename")


@page(Case, "ids", detail=False)
def matching_ids(request: AdminRequest) -> JsonResponse:
    """The browser holds the selection, and asks for these to select all that match."""
    query = ListQuery.of(request)
    return JsonResponse({"ids": list(query.narrow(Scope.of(request.actor, query).cases).values_list("pk", flat=True))})


def show_cases(request: AdminRequest, scope: Scope, **context: Any) -> HttpResponse:
    query = ListQuery.of(request)
    cases = query.narrow(scope.cases)
    filters = query.model_dump(include={"q", "tag", "dataset"})
    rows = Paginator(cases.order_by("-pk").values_list("pk", flat=True), PAGE_SIZE)
    context |= {
        "scope": scope,
        "editable": scope.can_edit,
        "matching": rows.count,
        "ids_url": scope.address("ids", **filters),
        "back": request.get_full_path(),
    }
    if request.headers.get("HX-Request"):
        context["back"] = request.path + "?grouped=on"
        return render(request, "cases/group.html", {**context, "cases": _with_details(rows.page(1).object_list)})
    shown: Page
    if query.grouped:
        shown = Paginator(_groups(request.actor, cases, query), PAGE_SIZE).get_page(query.page)
        context["groups"] = [
            {**group, "ids_url": scope.address("ids", **filters | {"tag": group["pk"]})} for group in shown
        ]
    else:
        shown = rows.get_page(query.page)
        context["cases"] = _with_details(shown.object_list)
    target = scope.target
    return show(
        request,
        "cases/list.html",
        str(scope.owner or "Cases"),
        shown=shown,
        filtered=any(filters.values()),
        filter_form=_filter_form(scope, query),
        tags_form=BulkTagsForm(),
        all_ids_url=scope.address("ids"),
        export_url=scope.address("export", **filters),
        target=target.pk if target else query.dataset or "",
        **context,
    )


def _with_details(ids: Iterable[int]) -> list[Any]:
    ids = list(ids)
    tags = tagging.tags_by_case(ids)
    columns = ("item_count", "dataset__display_name", "shared_persona__display_name")
    cases = Case.objects.filter(pk__in=ids).select_related("dataset", "shared_persona").only(*columns)
    return [
        (case, tags[case.pk].items()) for case in cases.annotate(start=Left("task", _TASK_SHOWN + 1)).order_by("-pk")
    ]


def _tags_among(actor: Actor, cases: QuerySet[Case]) -> list[dict[str, Any]]:
    counts = dict(tagging.Tagging.objects.filter(case__in=cases).values_list("tag").annotate(Count("case")))
    names = actor.visible(Tag).filter(pk__in=id_list(counts)).values_list("pk", "name")
    return [{"pk": pk, "name": name, "count": counts[pk]} for pk, name in names]


def _groups(actor: Actor, cases: QuerySet[Case], query: ListQuery) -> list[dict[str, Any]]:
    groups = [group for group in _tags_among(actor, cases) if query.tag in (None, group["pk"])]
    groups.sort(key=lambda group: group["name"].casefold())
    if untagged := cases.filter(tags=None).count():
        groups.append({"pk": "none", "name": "Without tags", "count": untagged})
    return groups


def _filter_form(scope: Scope, query: ListQuery) -> FilterForm:
    most_used = nlargest(_TAGS_OFFERED, _tags_among(scope.actor, scope.cases), key=lambda tag: tag["count"])
    tags = {tag["pk"]: f"{tag['name']} ({tag['count']:,})" for tag in most_used}
    if isinstance(query.tag, int) and query.tag not in tags:
        tags[query.tag] = str(scope.actor.visible(Tag).filter(pk=query.tag).first() or "A deleted tag")
    form = FilterForm(initial=query.model_dump(), auto_id="filter_%s")
    fields: Any = form.fields
    by_name = sorted(tags.items(), key=lambda tag: tag[1].casefold())
    fields["tag"].choices = [("", "All tags"), *by_name, ("none", "Without tags")]
    datasets = list(scope.datasets.order_by("display_name").values_list("pk", "display_name"))
    fields["dataset"].choices = [("", "All datasets"), *datasets]
    if len(datasets) < 2:
        del fields["dataset"]
    return form
