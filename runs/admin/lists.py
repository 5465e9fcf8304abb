"""Registers runs and results, and lists the runs."""

from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.site import AdminRequest, site
from runs.models import Result, Run


@admin.register(Run, site=site)
class RunAdmin(ProjectAdmin):
    list_display = ["display_name", "agent", "status", "created_by", "created_at"]
    list_filter = ["status", "kind", "agent"]
    list_select_related = ["agent", "created_by"]
    search_fields = ["display_name"]


@admin.register(Result, site=site)
class ResultAdmin(ProjectAdmin):
    """A result is listed, made and deleted only with its run."""

    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:runs_run_changelist")

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
