from django.db.models import QuerySet

from evalplatform.api.base import Resource, verb
from evalplatform.operations.jobs import NO_WORKER, live_workers
from evalplatform.operations.models import Operation, Status
from evalplatform.values import JsonObject, Value


class OperationReply(Value):
    id: int
    display_name: str
    status: Status
    done: bool
    progress: str
    error: str | None
    warnings: list[str]
    cost_cents: float | None
    result: JsonObject


def present_operation(operation: Operation, *, workers_alive: bool | None = None) -> OperationReply:
    if workers_alive is None:
        workers_alive = operation.done or bool(live_workers("operations"))
    return OperationReply(
        id=operation.pk,
        display_name=operation.title,
        status=Status(operation.status),
        done=operation.done,
        progress=operation.progress,
        error=operation.error or None,
        warnings=[] if operation.done or workers_alive else [NO_WORKER],
        cost_cents=None if operation.cost_usd is None else operation.cost_usd * 100,
        result=operation.result,
    )


class Operations(Resource):
    """Background work: runs, imports and drafts."""

    path = collection = "operations"
    model = Operation
    reply = OperationReply
    offers = ("list", "retrieve")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.defer("params")

    def present(self, obj: Operation) -> OperationReply:
        return present_operation(obj)

    def present_page(self, objects: list[Operation]) -> list[OperationReply]:  # type: ignore[override]
        alive = bool(live_workers("operations"))
        return [present_operation(operation, workers_alive=alive) for operation in objects]


@verb(Operations, "stop", reply=OperationReply)
def stop(view: Operations, operation: Operation) -> OperationReply:
    """Stop the work and keep what it has produced. Stopping finished work changes nothing."""
    operation.stop()
    view.actor.audit("stopped", operation)
    return present_operation(operation)
