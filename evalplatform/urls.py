from importlib import import_module

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.generic import RedirectView

from evalplatform.admin.site import site
from evalplatform.api.routes import api_urls

for module in settings.INTERFACE_MODULES:
    import_module(module)


def healthz(request: HttpRequest) -> HttpResponse:
    connection.ensure_connection()
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("favicon.ico", RedirectView.as_view(url=f"{settings.STATIC_URL}evalplatform/icon.svg")),
    path("healthz", healthz),
    path("account/", include("evalplatform.teams.accounts")),
    path("admin/", site.urls),
    path("v1/", include((api_urls(), "api"))),
]

handler400 = "evalplatform.errorpages.bad_request"
handler403 = "evalplatform.errorpages.forbidden"
handler404 = "evalplatform.errorpages.not_found"
handler500 = "evalplatform.errorpages.server_error"
