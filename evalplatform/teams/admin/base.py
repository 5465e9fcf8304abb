from typing import Any

from django import forms
from django.urls import URLPattern

from evalplatform.admin.base import ProjectAdmin
from evalplatform.teams.models import Role


class PagesOnlyAdmin(ProjectAdmin):
    """Serves the list and the custom pages, but not Django's forms, which would go round the rules."""

    def get_urls(self) -> list[URLPattern]:
        return [
            url for url in super().get_urls() if hasattr(url.callback, "page") or str(url.name).endswith("_changelist")
        ]


def role_field(label: str = "Role", **options: Any) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(label=label, choices=Role.choices, coerce=lambda role: Role(int(role)), **options)
