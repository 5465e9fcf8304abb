"""A new dataset in two requests: one with a key for a signed URL, and one without a key that posts the file there."""

from datetime import datetime, timedelta
from typing import IO, Annotated, Any

from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.urls import path, reverse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from pydantic import AwareDatetime, BeforeValidator, Field, TypeAdapter, ValidationError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from cases import files, library
from cases.api.datasets import Datasets
from evalplatform import limits
from evalplatform.api.base import verb
from evalplatform.api.protocol import AlwaysJson, JsonRenderer, error_response, uploaded_file
from evalplatform.api.routes import public_urls
from evalplatform.errors import Conflict, Forbidden, Refused
from evalplatform.operations.api import OperationReply, present_operation
from evalplatform.operations.jobs import UPLOAD_EXPIRED, expire_uploads
from evalplatform.operations.models import Operation, Status
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.models import ApiKey, Role
from evalplatform.values import Body, Name, Value

_SALT = "dataset upload"
_WEEK = int(timedelta(days=7).total_seconds())
_DURATION_OR_TIME: TypeAdapter[timedelta | datetime] = TypeAdapter(timedelta | AwareDatetime)


def _in_seconds(expiration: Any) -> Any:
    """Clients write 3600, "3600s", "PT1H" or the time at which it ends."""
    if not isinstance(expiration, str):
        return expiration
    if expiration.removesuffix("s").isdecimal():
        return expiration.removesuffix("s")
    try:
        given = _DURATION_OR_TIME.validate_python(expiration)
    except ValidationError:
        raise ValueError("Give seconds, or an ISO 8601 duration or time with its zone.") from None
    return int((given if isinstance(given, timedelta) else given - timezone.now()).total_seconds())


Seconds = Annotated[int, BeforeValidator(_in_seconds)]


class DatasetUploadBody(Body):
    kind: str | None = Field(None, description="Accepted for clients that send it. Every upload is a dataset.")
    display_name: Name
    file_name: str = Field(max_length=1000, description="Its extension gives the format.")
    file_size: int = Field(0, ge=0)
    expiration: Seconds = Field(3600, ge=1, le=_WEEK, description="For how many seconds the URL works.")


class UploadTarget(Value):
    upload_url: str
    fields: dict[str, str]


class DatasetUploadReply(Value):
    upload: UploadTarget
    operation: OperationReply


@verb(Datasets, "upload", detail=False, body=DatasetUploadBody, reply=DatasetUploadReply)
def start_upload(view: Datasets, body: DatasetUploadBody) -> DatasetUploadReply:
    """Post `fields` and `file` as multipart to `uploadUrl`, once and without a key. Then read the operation."""
    files.check_file(body.file_name, body.file_size)
    key: Any = view.request.auth
    operation = Operation.objects.create(
        project=view.actor.project,
        created_by=view.actor.user,
        title=f"Upload {body.display_name}"[: limits.NAME_LENGTH],
        progress="Waiting for the file",
        params={"displayName": body.display_name, "fileName": body.file_name, "keyId": key.pk},
        lease_expires_at=timezone.now() + timedelta(seconds=body.expiration),
    )
    view.actor.audit("started", operation)
    url = reverse("api:upload", args=[signing.dumps(operation.pk, salt=_SALT)])
    target = UploadTarget(upload_url=view.request.build_absolute_uri(url), fields={})
    return DatasetUploadReply(upload=target, operation=present_operation(operation, workers_alive=True))


@extend_schema(exclude=True)
class ReceiveUpload(APIView):
    """Like an object store, this accepts a file whatever it holds. The operation, which it returns, has the verdict."""

    permission_classes = []
    renderer_classes = [JsonRenderer]
    parser_classes = [MultiPartParser]
    content_negotiation_class = AlwaysJson

    def get_exception_handler(self) -> Any:
        return error_response

    def post(self, request: Request, token: str) -> Response:
        try:
            row = Operation.objects.filter(pk=signing.loads(token, salt=_SALT))
        except signing.BadSignature:
            raise Forbidden("This upload URL is not valid.") from None
        expire_uploads(row)
        operation = _unused(row)
        actor = _uploader(operation)
        file, _ = uploaded_file(request)
        try:
            _import(actor, row, operation, file)
        except Refused as refusal:
            if not _finish(row, Status.FAILED, error=str(refusal)):
                raise
        return Response(present_operation(row.get()))


public_urls.append(path("uploads/<str:token>", ReceiveUpload.as_view(), name="upload"))


def _import(actor: Actor, row: QuerySet[Operation], operation: Operation, file: IO[bytes]) -> None:
    cases = files.read_cases(file, operation.params["fileName"])
    with transaction.atomic():
        _unused(row.select_for_update())
        dataset = library.create_dataset(actor, operation.params["displayName"], cases)
        _finish(row, Status.COMPLETED, result={"dataset_id": dataset.pk}, result_url=dataset.get_absolute_url())


def _unused(row: QuerySet[Operation]) -> Operation:
    operation = row.first()
    if not operation or operation.error == UPLOAD_EXPIRED:
        raise Forbidden("This upload URL has expired. Ask for a new one.")
    if operation.done:
        raise Conflict("This upload URL has been used or stopped. Ask for a new one.")
    return operation


def _uploader(operation: Operation) -> Actor:
    """The URL is never stronger than the key that asked for it is now."""
    key = ApiKey.objects.filter(pk=operation.params["keyId"]).first()
    if not key or roles_of(key.user).get(key.project_id, Role.VIEWER) < Role.EDITOR:
        raise Forbidden("The key that asked for this upload URL may no longer add datasets.")
    return Actor(key.user, key.project, Role.EDITOR, via="API")


def _finish(operations: QuerySet[Operation], status: Status, **columns: Any) -> int:
    waiting = operations.filter(status=Status.PENDING)
    return waiting.update(status=status, progress="", finished_at=timezone.now(), **columns)
