"""Custom admin pages. Declaring one here routes it, fetches its object and checks the permission."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse, HttpResponseNotAllowed
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import URLPattern, path

from evalplatform.admin.site import AdminRequest, site
from evalplatform.teams.models import Owned

View = Callable[..., HttpResponseBase]


@dataclass(frozen=True)
class Page:
    model: type[Owned]
    name: str
    view: View
    detail: bool
    write: bool
    methods: Sequence[str]
    tab: str
    order: int

    def url(self) -> URLPattern:
        def checked(request: AdminRequest, object_id: int | None = None) -> HttpResponseBase:
            actor = request.actor
            objects = [get_object_or_404(actor.visible(self.model), pk=object_id)] if self.detail else []
            if request.method not in self.methods:
                return HttpResponseNotAllowed(self.methods)
            if not (self.write or request.method == "POST"):
                actor.require(self.model.read_role)
            elif objects:
                actor.require_edit(objects[0])
            else:
                actor.require(self.model.write_role)
            return self.view(request, *objects)

        routed: Any = site.admin_view(checked)
        routed.model_admin, routed.page = site.get_model_admin(self.model), self
        route = ("<int:object_id>/" if self.detail else "") + self.name.replace("_", "-") + "/"
        return path(route, routed, name=f"{self.model._meta.app_label}_{self.model._meta.model_name}_{self.name}")


pages: dict[type[Owned], list[Page]] = defaultdict(list)


def page(
    model: type[Owned],
    name: str,
    *,
    detail: bool = True,
    write: bool = False,
    methods: Sequence[str] = ("GET",),
    tab: str = "",
    order: int = 0,
) -> Callable[[View], View]:
    """Route `view(request, obj)`, or `view(request)` without `detail`, as `admin:<app>_<model>_<name>`.

    A POST always needs the right to edit; `write` asks for it on GET too. A page named "change" or "add" takes the
    place of the admin's own. With `tab`, the page is listed among its object's tabs, by `order`.
    """

    def register(view: View) -> View:
        pages[model].append(Page(model, name, view, detail, write, methods, tab, order))
        return view

    return register


def show(request: AdminRequest, template: str, title: str, /, **context: Any) -> HttpResponse:
    """Render a template that extends admin/page.html."""
    request.current_app = site.name
    return render(request, template, {**site.each_context(request), "title": title, **context})
