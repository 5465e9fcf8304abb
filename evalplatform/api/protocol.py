"""How the API reads keys and bodies, and writes replies and errors."""

from typing import IO, Any

import pydantic_core
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import UploadedFile
from django.db.models import ProtectedError
from django.http import Http404
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform import jsontext
from evalplatform.errorpages import TOO_LARGE
from evalplatform.errors import Conflict, Refused, TooLarge
from evalplatform.teams.keys import find_key
from evalplatform.values import Value


class ErrorDetail(Value):
    field: str
    message: str


class Error(Value):
    code: str
    message: str
    details: list[ErrorDetail]


class ErrorReply(Value):
    error: Error


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Any]:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        token = request.headers.get("X-API-Key") or (bearer if scheme.lower() == "bearer" else "")
        if not token:
            raise exceptions.NotAuthenticated("Send an API key in X-API-Key or Authorization: Bearer.")
        if not (key := find_key(token.strip())):
            raise exceptions.AuthenticationFailed("This API key is unknown or revoked.")
        return key.user, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else pydantic_core.to_json(data, by_alias=True, inf_nan_mode="null")


class AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


def json_body(request: Request) -> Any:
    try:
        return jsontext.loads(request.body or b"{}")
    except ValueError as error:
        raise Refused(f"The body is not valid JSON: {error}") from None


def error_response(error: Exception, context: Any = None) -> Response | None:
    if isinstance(error, RequestDataTooBig):
        error = TooLarge(TOO_LARGE)
    elif isinstance(error, ProtectedError):
        error = Conflict("This is still in use, so it cannot be deleted.")
    elif isinstance(error, Http404):
        error = exceptions.NotFound()
    if isinstance(error, Refused):
        details = [ErrorDetail(field=field, message=message) for field, message in error.problems if field]
        status, reply = error.status, Error(code=error.code, message=str(error), details=details)
    elif isinstance(error, exceptions.APIException):
        status, reply = error.status_code, Error(code=error.default_code, message=str(error.detail), details=[])
    else:
        return None
    return Response(ErrorReply(error=reply), status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else None)


def uploaded_file(request: Request) -> tuple[IO[bytes], str]:
    """With its name."""
    file = request.FILES.get("file") if request.content_type.startswith("multipart/") else None
    if not isinstance(file, UploadedFile):
        raise Refused("Send the file as the multipart field “file”.", "file")
    return file, file.name or ""
