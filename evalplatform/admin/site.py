"""The admin site. It decides which project a request is about and puts an Actor on the request."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from unfold.sites import UnfoldAdminSite

from evalplatform.admin.forms import Styled
from evalplatform.errors import Forbidden, Refused
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.models import Project

PROJECT_COOKIE = "project"
PROJECT_FIELD = "_project"
_WITHOUT_PROJECT = {"logout", "password_change", "password_change_done", "jsi18n"}


class AdminRequest(HttpRequest):
    """What a view behind the site receives."""

    user: User
    actor: Actor
    projects: list[Project]


class LoginForm(Styled, AuthenticationForm):
    """Unlike the admin's own form, this one asks for no staff flag."""


class Site(UnfoldAdminSite):
    login_form = LoginForm
    index_title = "Home"

    def get_urls(self) -> list[Any]:
        # Neither of these goes through the permission filter.
        return [url for url in super().get_urls() if getattr(url, "name", "") not in ("search", "view_on_site")]

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Callable[..., Any]:
        @wraps(view)
        def in_project(request: AdminRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if not _enter_project(request, kwargs.get("object_id", "")):
                if request.resolver_match and request.resolver_match.url_name in _WITHOUT_PROJECT:
                    return view(request, *args, **kwargs)
                return self._refusal(request, Forbidden("You are not a member of any project. Ask for an invitation."))
            try:
                response = view(request, *args, **kwargs)
            except Refused as refusal:
                response = self._refusal(request, refusal)
            if request.COOKIES.get(PROJECT_COOKIE) != request.actor.project.slug:
                slug, secure = request.actor.project.slug, settings.SESSION_COOKIE_SECURE
                response.set_cookie(PROJECT_COOKIE, slug, secure=secure, httponly=True, samesite="Lax")
            return response

        return super().admin_view(in_project, cacheable)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {**super().each_context(request), "actor": getattr(request, "actor", None)}

    def _refusal(self, request: HttpRequest, refusal: Refused) -> HttpResponse:
        back = request.headers.get("Referer", "")
        if (
            request.method == "POST"
            and not isinstance(refusal, Forbidden)
            and url_has_allowed_host_and_scheme(back, request.get_host())
        ):
            messages.error(request, str(refusal))
            return redirect(back)
        context = {**self.each_context(request), "title": "Not possible", "refusal": refusal}
        return render(request, "admin/refused.html", context, status=refusal.status)


def _enter_project(request: AdminRequest, object_id: str) -> bool:
    """Choose the project of the object in the URL, else the form's, else the one last visited, else the first."""
    roles = roles_of(request.user)
    request.projects = list(Project.objects.filter(pk__in=roles).order_by("name", "pk"))
    if not request.projects:
        return False
    owner = _project_of_object(request, object_id)
    named = request.POST.get(PROJECT_FIELD) or request.GET.get(PROJECT_FIELD)
    if named and all(project.slug != named for project in request.projects):
        raise Http404  # a form for a project that the user has since left must not be saved in another
    slug = named or request.COOKIES.get(PROJECT_COOKIE)
    project = max(request.projects, key=lambda project: (project.pk == owner, project.slug == slug))
    request.actor = Actor(request.user, project, roles[project.pk])
    return True


def _project_of_object(request: HttpRequest, object_id: int | str) -> int | None:
    model_admin = getattr(request.resolver_match and request.resolver_match.func, "model_admin", None)
    if not (model_admin and re.fullmatch("[0-9]{1,19}", str(object_id))):
        return None
    model = model_admin.model
    return model._default_manager.filter(pk=object_id).values_list(model.project_path, flat=True).first()


site = Site()
