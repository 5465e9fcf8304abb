from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform import limits
from evalplatform.admin.forms import ActorForm
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.teams.admin.base import PagesOnlyAdmin, role_field
from evalplatform.teams.keys import create_key
from evalplatform.teams.models import ApiKey, Role

_LIST = "admin:teams_apikey_changelist"


class KeyForm(ActorForm):
    name = forms.CharField(max_length=limits.NAME_LENGTH, help_text="What will use it, such as “Nightly checks”.")
    role = role_field("Highest role", help_text="The key can never do more than you can at the time it is used.")

    def prepare_fields(self) -> None:
        field: Any = self.fields["role"]
        field.choices = [choice for choice in Role.choices if choice[0] <= self.actor.role]
        field.initial = min(self.actor.role, Role.EDITOR)


@admin.register(ApiKey, site=site)
class ApiKeyAdmin(PagesOnlyAdmin):
    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> Any:
        keys = self.get_queryset(request).select_related("user")
        return show(request, "teams/keys.html", "API keys", keys=keys)


@page(ApiKey, "add", detail=False, methods=["GET", "POST"])
def create(request: AdminRequest) -> HttpResponse:
    form = KeyForm(request.actor, request.POST or None)
    if not form.is_valid():
        return show(request, "admin/form_page.html", "New API key", form=form, submit="Create key")
    return show(
        request,
        "teams/shown_once.html",
        form.cleaned_data["name"],
        label="API key",
        value=create_key(request.actor, request.user, **form.cleaned_data),
        advice=f"Send it in the X-API-Key header to /v1/projects/{request.actor.project.slug}/….",
        back=_LIST,
    )


@page(ApiKey, "revoke", methods=["POST"])
@transaction.atomic
def revoke(request: AdminRequest, key: ApiKey) -> HttpResponse:
    request.actor.audit("revoked", key, f"of {key.user}")
    key.delete()
    messages.success(request, f"“{key}” no longer works.")
    return redirect(_LIST)
