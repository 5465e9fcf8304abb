from datetime import timedelta

import pytest
from django.utils import timezone

from runs.engine import leases
from runs.engine.rows import Batch
from runs.models import EndReason, Lease, Run, Transcript, Work
from tests.support.runs import results_of, start

pytestmark = [pytest.mark.both_databases, pytest.mark.usefixtures("provider")]


def exchange(lease, *finished, **fields):
    batch = Batch(lease.run_id, lease.run.current_pass_id, lease.pk)
    for held in finished:
        held.progress.end_reason, held.work, held.stepped = EndReason.ANSWERED, Work.DONE, True
        batch.add(held)
    defaults = {"occupied": 0, "room": 1000, "held": 0, "spent_usd": 0, "may_try_suspect": True}
    return leases.exchange(leases.Report(batch, **defaults | fields))


def worker_dies():
    Lease.objects.update(expires_at=timezone.now() - timedelta(minutes=1))
    leases.take_back_lapsed([])


def test_a_worker_that_lost_its_lease_writes_nothing(editor):
    run = start(editor.actor, "One")
    lease = leases.join(run.pk)
    [held] = exchange(lease).claimed
    worker_dies()

    assert exchange(lease, held).lease_ended
    assert (results_of(run)[0].status, Transcript.objects.count()) == ("queued", 0)


def test_a_second_worker_gets_slots_only_once_the_first_has_freed_them(editor):
    run = start(editor.actor, *map(str, range(40)), parallelRuns=5)
    first = leases.join(run.pk)
    assert exchange(first).slots == 5
    second = leases.join(run.pk)

    assert exchange(first, occupied=5, held=10).slots == 3
    assert exchange(second).slots == 0
    exchange(first, occupied=3, held=8)
    assert exchange(second).slots == 2


def test_a_result_that_kills_its_worker_fails_only_after_a_try_alone(editor):
    run = start(editor.actor, "Deadly", "Innocent")
    for _ in range(3):
        assert len(exchange(leases.join(run.pk)).claimed) == 2
        worker_dies()
    assert [held.case.task for held in exchange(leases.join(run.pk)).claimed] == ["Deadly"]
    worker_dies()

    lease = leases.join(run.pk)
    exchange(lease, *exchange(lease).claimed)

    assert [result.end_reason for result in results_of(run)] == ["worker_error", "answered"]
    assert run.status == "completed"


def test_a_batch_sent_twice_counts_once_and_claims_never_seen_are_freed(editor):
    run = start(editor.actor, "One", "Two")
    lease = leases.join(run.pk)
    exchange(lease, spent_usd=2)

    assert len(exchange(lease, spent_usd=2, keep_only=[]).claimed) == 2
    assert Run.objects.get().spent_usd == 2


def test_a_command_line_run_is_left_to_its_process_and_fails_when_that_is_gone(editor, work):
    run = start(editor.actor, "One")
    Run.objects.update(local=True)
    work()
    assert results_of(run)[0].status == "queued"

    Run.objects.update(created_at=timezone.now() - timedelta(hours=1))
    leases.take_back_lapsed([])

    assert (results_of(run)[0].status, run.status) == ("cancelled", "failed")
