from typing import Any

from django.contrib import admin
from django.utils.text import Truncator

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import ProjectModelForm
from evalplatform.admin.site import AdminRequest, site
from evalplatform.fields import TextFormField
from tools.library import delete_persona
from tools.models import Persona


class PersonaForm(ProjectModelForm):
    description = TextFormField(
        help_text="Who the simulated user is, how they write and what they know. Each case adds its own goal.",
        strip=True,
    )


@admin.register(Persona, site=site)
class PersonaAdmin(ProjectAdmin):
    empty_hint = "A persona tells the simulated user who to be."
    form = PersonaForm
    list_display = ["display_name", "summary"]
    search_fields = ["display_name", "description"]

    @admin.display(description="Description")
    def summary(self, persona: Persona) -> str:
        return Truncator(persona.description).chars(120)

    def delete_model(self, request: AdminRequest, obj: Any) -> None:
        delete_persona(obj)
