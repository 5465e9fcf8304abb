"""URLs for every Resource and verb."""

import re
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from evalplatform.api.base import Resource, verbs
from evalplatform.errorpages import error_page

_ON_COLLECTION = {"get": "list", "post": "create"}
_ON_OBJECT = {"get": "retrieve", "patch": "update", "delete": "destroy"}

# Routes that need no key, such as the target of a signed upload.
public_urls: list[URLPattern] = []


def api_urls() -> list[URLPattern]:
    return [
        path("schema", SpectacularJSONAPIView.as_view(), name="schema"),
        path("docs", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
        *public_urls,
        *(url for resource in Resource.__subclasses__() for url in _resource_urls(resource)),
        re_path("", _no_such_path),
    ]


def _resource_urls(resource: type[Resource]) -> Iterator[URLPattern]:
    collection = "projects/<slug:project>/" + re.sub(r"\{(\w+)\}", r"<int:\1>", resource.path)
    single = f"{collection}/<int:id>"
    for route, actions in ((collection, _ON_COLLECTION), (single, _ON_OBJECT)):
        offered: Any = {method: action for method, action in actions.items() if action in resource.offers}
        if offered:
            yield path(route, resource.as_view(offered))
    for verb in verbs:
        if verb.resource is resource:
            view = resource.as_view({verb.method.lower(): "perform_verb"}, verb=verb)
            yield path(f"{single if verb.detail else collection}:{verb.name}", view)


@csrf_exempt
def _no_such_path(request: HttpRequest) -> HttpResponse:
    return error_page(request, 404, "No such path. Paths have no trailing slash.")
