"""Errors raised outside any view: a page for a person, the API's JSON under /v1/. None of them reads the database."""

from typing import Any

from django.conf import settings
from django.core import exceptions
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from evalplatform import limits

TOO_LARGE = f"An upload may be at most {limits.UPLOAD_BYTES // limits.MEBIBYTE} MB."

_KINDS = {
    400: ("invalid_request", "This request cannot be read"),
    403: ("forbidden", "Not allowed"),
    404: ("not_found", "Not found"),
    413: ("too_large", "Too large"),
    429: ("too_many_attempts", "Too many attempts"),
    500: ("server_error", "Something went wrong"),
}
_CAUSES: dict[type[Exception], str] = {
    exceptions.DisallowedHost: "This server does not answer to that host name. Its operator can set EVALPLATFORM_URL.",
    exceptions.TooManyFieldsSent: "The form has too many fields.",
    exceptions.TooManyFilesSent: "The form has too many files.",
}


def error_page(request: HttpRequest, status: int, message: str) -> HttpResponse:
    code, title = _KINDS[status]
    if request.path.startswith("/v1/"):
        return JsonResponse({"error": {"code": code, "message": message, "details": []}}, status=status)
    return HttpResponse(render_to_string("error.html", {"title": title, "message": message}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, exceptions.RequestDataTooBig):
        return error_page(request, 413, TOO_LARGE)
    return error_page(request, 400, _CAUSES.get(type(exception), "The address or the form is not one of ours."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "Your role does not allow this. An admin of the project can change that.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(request, 403, f"Nothing was saved. Go back, reload the page and try again. ({reason})")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 404, "There is no such page in your projects. It may have been deleted.")


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    return error_page(request, 429, f"The password was wrong too many times. Try again in {minutes} minutes.")


def server_error(request: HttpRequest) -> HttpResponse:
    return error_page(request, 500, "The fault is on the server, and its log has the details.")
