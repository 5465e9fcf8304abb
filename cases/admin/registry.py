from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from cases import library, tagging
from cases.admin.listing import show_cases
from cases.admin.scope import Scope, address
from cases.models import Case, Dataset, Tag, with_case_count
from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.site import AdminRequest, site


@admin.register(Dataset, site=site)
class DatasetAdmin(ProjectAdmin):
    empty_hint = "A dataset holds cases, and each new agent gets one."
    list_display = ["display_name", "agent", "case_count", "created_at"]
    list_select_related = ["agent"]
    search_fields = ["display_name"]
    fields = ["display_name"]

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        return with_case_count(super().get_queryset(request))

    @admin.display(description="Cases", ordering="case_count")
    def case_count(self, dataset: Any) -> str:
        return f"{dataset.case_count:,}"

    def response_post_save_add(self, request: AdminRequest, obj: Dataset) -> HttpResponse:
        return redirect(obj)

    def delete_model(self, request: AdminRequest, obj: Any) -> None:
        library.delete_dataset(obj)


@admin.register(Case, site=site)
class CaseAdmin(ProjectAdmin):
    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> HttpResponse:
        return show_cases(request, Scope(request.actor))


@admin.register(Tag, site=site)
class TagAdmin(ProjectAdmin):
    empty_hint = "Tags organise cases."
    search_fields = ["name"]
    ordering = ["name"]

    def get_list_display(self, request: Any) -> list[Any]:
        return ["name", "case_count", *(["manage"] if request.actor.is_editor else [])]

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        return with_case_count(super().get_queryset(request)).select_related("project")

    @admin.display(description="Cases", ordering="case_count")
    def case_count(self, tag: Any) -> str:
        url = address("changelist", tag.project, tag=tag.pk)
        return format_html('<a href="{}" class="underline">{}</a>', url, f"{tag.case_count:,}")

    @admin.display(description="")
    def manage(self, tag: Tag) -> str:
        return format_html('<a href="{}" class="btn small editing">Rename, merge or delete</a>', tag.get_absolute_url())

    def delete_model(self, request: AdminRequest, obj: Any) -> None:
        tagging.delete_tag(request.actor, obj)
