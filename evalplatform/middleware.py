"""What holds for every request, before any view sees it."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from evalplatform import limits
from evalplatform.errorpages import TOO_LARGE, error_page

Handler = Callable[[HttpRequest], HttpResponse]


class RefuseUnusableRequests:
    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH", "")
        if str(length).isdecimal() and float(length) > limits.REQUEST_BYTES:
            return error_page(request, 413, TOO_LARGE)
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_page(request, 400, "An address cannot contain a NUL character.")
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        # Django keeps an oversized number from SQLite in some lookups, but not in `in` or through a relation.
        if isinstance(exception, OverflowError) and "SQLite INTEGER" in str(exception):
            return error_page(request, 400, "A number in the request is too large.")
        return None
