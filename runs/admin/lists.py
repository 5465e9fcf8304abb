"""Registers runs and results, and lists the runs."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.site import AdminRequest, site
from runs.control import delete_run
from runs.models import Result, Run
from runs.reports.summary import summaries


def for_listing(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.select_related("agent", "created_by").defer("stored_snapshot", "stored_request")


def with_summaries(runs: Iterable[Any]) -> list[Any]:
    """Gives each run a `summary`, for the templates in runs/list/."""
    listed = list(runs)
    found = summaries(listed)
    for run in listed:
        run.summary = found[run.pk]
    return listed


@admin.register(Run, site=site)
class RunAdmin(ProjectAdmin):
    list_display = ["display_name", "state", "scores", "agent", "created_by", "created_at"]
    list_filter = ["status", "kind", "agent"]
    list_before_template = "runs/list/buttons.html"
    list_per_page = 25
    search_fields = ["display_name"]

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        runs = for_listing(super().get_queryset(request))
        is_list = request.resolver_match and request.resolver_match.url_name == "runs_run_changelist"
        return runs.exclude(kind=Run.Kind.DRAFT_CHECK) if is_list and "kind__exact" not in request.GET else runs

    def get_changelist_instance(self, request: AdminRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        with_summaries(changelist.result_list)
        return changelist

    @admin.display(description="Status", ordering="status")
    def state(self, run: Run) -> str:
        return render_to_string("runs/list/state.html", {"run": run})

    @admin.display(description="Score")
    def scores(self, run: Run) -> str:
        return render_to_string("runs/list/scores.html", {"run": run})

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False  # the list has buttons of its own

    def delete_model(self, request: AdminRequest, obj: Any) -> None:
        delete_run(request.actor, obj)


@admin.register(Result, site=site)
class ResultAdmin(ProjectAdmin):
    """A result is listed, made and deleted only with its run."""

    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:runs_run_changelist")

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
