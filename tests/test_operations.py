import asyncio
from datetime import timedelta

from django.utils import timezone

from evalplatform.errors import Refused
from evalplatform.operations.jobs import start_operation
from evalplatform.operations.models import Operation


async def double(job):
    await job.report("Doubling")
    if job.params["n"] < 0:
        raise Refused("Not a negative number.")
    return {"n": 2 * job.params["n"]}


async def stopped_while_waiting(job):
    await job.db(job.operation.stop)
    await asyncio.sleep(600)


def reloaded(*operations):
    return [Operation.objects.get(pk=operation.pk) for operation in operations]


def test_an_operation_ends_with_its_result_or_its_refusal(editor, work):
    started = [start_operation(editor.actor, double, "Double", {"n": n}) for n in (2, -1)]
    work()

    good, bad = reloaded(*started)
    assert (good.status, good.result, good.progress) == ("completed", {"n": 4}, "Doubling")
    assert (bad.status, bad.error) == ("failed", "Not a negative number.")


def test_stop_cancels_the_handler(editor, work):
    operation = start_operation(editor.actor, stopped_while_waiting, "Wait", {})
    work()

    assert reloaded(operation)[0].status == "stopped"


def test_a_dead_workers_operation_is_resumed_only_if_it_is_resumable(editor, work):
    started = [start_operation(editor.actor, double, "Double", {"n": 1}, resumable=flag) for flag in (True, False)]
    Operation.objects.update(status="running", attempts=1, lease_expires_at=timezone.now() - timedelta(minutes=1))
    work()

    assert [operation.status for operation in reloaded(*started)] == ["completed", "failed"]
