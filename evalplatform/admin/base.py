"""The base of every model's admin. Rows, choices and permissions all come from the request's Actor."""

from typing import Any

from django import forms
from django.contrib.admin import RelatedOnlyFieldListFilter
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.db import models
from django.http import Http404
from django.urls import URLPattern
from unfold.admin import ModelAdmin, StackedInline

from evalplatform.admin.forms import ProjectModelForm
from evalplatform.admin.pages import pages
from evalplatform.admin.site import AdminRequest
from evalplatform.errors import Refused
from evalplatform.teams.models import Owned, ProjectOwned


class _Scoped:
    model: Any
    form = ProjectModelForm
    view_on_site = False

    def get_queryset(self, request: AdminRequest) -> models.QuerySet:
        return request.actor.restrict(super().get_queryset(request))  # type: ignore[misc]

    def get_field_queryset(self, db: Any, db_field: Any, request: AdminRequest) -> models.QuerySet:
        related = db_field.related_model
        # Accounts and groups belong to no project, so a form that offers them must say which.
        return request.actor.visible(related) if issubclass(related, Owned) else related._default_manager.none()

    def formfield_for_dbfield(self, db_field: Any, request: AdminRequest, **kwargs: Any) -> forms.Field | None:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)  # type: ignore[misc]
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget  # its pop-up links cannot open our custom pages
        return field

    def has_module_permission(self, request: AdminRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: AdminRequest, obj: Owned | None = None) -> bool:
        return hasattr(request, "actor") and request.actor.role >= self.model.read_role

    def has_add_permission(self, request: AdminRequest, obj: Owned | None = None) -> bool:
        return self._may_write(request, obj)

    def has_change_permission(self, request: AdminRequest, obj: Owned | None = None) -> bool:
        return self._may_write(request, obj)

    def has_delete_permission(self, request: AdminRequest, obj: Owned | None = None) -> bool:
        return self._may_write(request, obj)

    def _may_write(self, request: AdminRequest, obj: Owned | None) -> bool:
        if not hasattr(request, "actor") or request.actor.role < self.model.write_role:
            return False
        return obj is None or request.actor.can_edit(obj)


class ProjectAdmin(_Scoped, ModelAdmin):
    change_form_template = "admin/project_change_form.html"
    delete_confirmation_template = "admin/project_delete_confirmation.html"
    empty_hint = ""  # follows "No … yet." on an empty list
    show_full_result_count = False
    list_per_page = 50
    list_max_show_all = 0
    ordering = ["-pk"]
    actions: Any = None
    extra_lookups: tuple[str, ...] = ()  # allowed in the query string besides those of list_filter

    def get_urls(self) -> list[URLPattern]:
        custom = [page.url() for page in pages[self.model]]
        unrouted = {url.name for url in custom} | {f"{self.opts.app_label}_{self.opts.model_name}_history", None}
        return custom + [url for url in super().get_urls() if url.name not in unrouted]

    def get_changelist_instance(self, request: AdminRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        if not (changelist.query or changelist.get_filters_params()):
            changelist.full_result_count = changelist.result_count  # or the heading offers to "Show all"
        return changelist

    def get_list_filter(self, request: AdminRequest) -> list[Any]:
        # Django's own filter for a relation lists the rows of every project.
        return [
            (entry, RelatedOnlyFieldListFilter)
            if isinstance(entry, str) and self.opts.get_field(entry).is_relation
            else entry
            for entry in self.list_filter
        ]

    def lookup_allowed(self, lookup: str, value: str, request: AdminRequest | None = None) -> bool:
        allowed = set(self.extra_lookups)
        for entry in self.list_filter:
            if isinstance(entry, type):
                allowed.add(entry.parameter_name)  # type: ignore[attr-defined]
            else:
                name = entry if isinstance(entry, str) else entry[0]
                allowed |= {name, f"{name}__exact", f"{name}__id__exact", f"{name}__isnull"}
        return lookup in allowed

    def get_object(self, request: AdminRequest, object_id: str, from_field: str | None = None) -> Owned:
        if (obj := super().get_object(request, object_id, from_field)) is None:
            raise Http404
        return obj

    def get_form(self, request: AdminRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        form.actor = request.actor
        return form

    def save_form(self, request: AdminRequest, form: forms.ModelForm, change: bool) -> Owned:
        obj = super().save_form(request, form, change)
        if isinstance(obj, ProjectOwned):
            obj.project = request.actor.project
        return obj

    def get_deleted_objects(self, objs: Any, request: AdminRequest) -> tuple[list, dict, set, list]:
        # Django would load and list every dependent row, which for a run is millions.
        if not all(request.actor.can_edit(obj) for obj in objs):
            return [], {}, {self.opts.verbose_name}, []
        return [str(obj) for obj in objs], {self.opts.verbose_name_plural: len(objs)}, set(), []

    def delete_model(self, request: AdminRequest, obj: Owned) -> None:
        try:
            obj.delete()
        except models.ProtectedError:
            raise Refused(f"“{obj}” is still in use, so it cannot be deleted.") from None

    def log_addition(self, request: AdminRequest, obj: Owned, message: Any) -> None:
        # Checked inside the view's transaction: a row saved outside the user's reach is rolled back.
        request.actor.require_edit(obj)
        request.actor.audit("created", obj)

    def log_change(self, request: AdminRequest, obj: Owned, message: Any) -> None:
        request.actor.require_edit(obj)
        fields = [name for part in message for name in part.get("changed", {}).get("fields", [])]
        request.actor.audit("changed", obj, ", ".join(fields))

    def log_deletions(self, request: AdminRequest, queryset: Any) -> None:
        for obj in queryset:
            request.actor.audit("deleted", obj)


class ProjectInline(_Scoped, StackedInline):
    extra = 0

    def get_formset(self, request: AdminRequest, obj: Any = None, **kwargs: Any) -> Any:
        formset = super().get_formset(request, obj, **kwargs)
        formset.form.actor = request.actor
        return formset
