from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform import limits
from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.navigation import home_of
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.teams import members
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.admin.base import PagesOnlyAdmin
from evalplatform.teams.models import Project, Role


class RenameForm(ActorForm):
    name = forms.CharField(max_length=limits.NAME_LENGTH)


class NewProjectForm(RenameForm):
    slug = forms.SlugField(
        label="Short name",
        max_length=50,
        help_text="Letters, digits and hyphens. Scripts name the project by it, so it cannot be changed later.",
    )

    def clean_slug(self) -> str:
        if Project.objects.filter(slug=self.cleaned_data["slug"]).exists():
            raise forms.ValidationError("This short name is taken.")
        return self.cleaned_data["slug"]


@admin.register(Project, site=site)
class ProjectsAdmin(PagesOnlyAdmin):
    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> Any:
        roles = roles_of(request.user)
        rows = [(project, roles.get(project.pk), home_of(project)) for project in request.projects]
        return show(request, "teams/projects.html", "Projects", rows=rows, admin_role=Role.ADMIN)


@page(Project, "add", detail=False, write=True, methods=["GET", "POST"])
def create(request: AdminRequest) -> HttpResponse:
    form = NewProjectForm(request.actor, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            founder = Actor(request.user, members.new_project(**form.cleaned_data), Role.ADMIN)
            founder.audit("created", founder.project)
            members.grant(founder, request.user, Role.ADMIN)
            return redirect(home_of(founder.project))
    intro = "A project has its own members, providers, agents and cases. You will be its admin."
    return show(request, "admin/form_page.html", "New project", form=form, intro=intro, submit="Create project")


@page(Project, "change", write=True, methods=["GET", "POST"])
def rename(request: AdminRequest, project: Project) -> HttpResponse:
    form = RenameForm(request.actor, request.POST or None, initial={"name": project.name})
    if form.is_valid():
        with refusals_shown_on(form):
            before, project.name = project.name, form.cleaned_data["name"]
            project.save()
            request.actor.audit("renamed", project, f"was {before}")
            return redirect("admin:teams_project_changelist")
    return show(request, "admin/form_page.html", f"Rename {project}", form=form, submit="Save")
