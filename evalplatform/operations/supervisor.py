"""Keeps a Django-Q cluster alive with one task for each lane.

Django-Q starts, watches and replaces the processes. It tells a task nothing of a shutdown and cannot say whether one
is alive, so lanes and supervisor share a little memory for both.
"""

import ctypes
import logging
import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import connection, connections
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.brokers import get_broker
from django_q.cluster import Sentinel
from django_q.models import OrmQ
from django_q.tasks import async_task

from evalplatform.operations.database import OUTAGE
from evalplatform.operations.lane import run_event_loop

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 0.1
_START_SECONDS = 20
_SILENCE_SECONDS = 120


class _Pulse(ctypes.Structure):
    _fields_ = [("pid", ctypes.c_int), ("at", ctypes.c_double)]


class _Cluster:
    """Its queue is its own: a busy cluster would otherwise hold tasks that an idle one could run."""

    current: _Cluster  # how a task finds the memory that it inherited

    def __init__(self) -> None:
        context = multiprocessing.get_context("fork")
        # Without locks, so that a killed process cannot leave one held.
        self.stopping = context.RawValue(ctypes.c_bool, False)
        self.pulses = {lane: context.RawValue(_Pulse) for lane in settings.WORKER_LANES}
        self.broker = get_broker(f"lanes-{uuid.uuid4().hex}")
        self.supervisor_pid = os.getpid()
        _Cluster.current = self
        for lane in self.pulses:
            self._enqueue(lane)
        connections.close_all()  # a forked process must not share one
        self.sentinel = context.Process(target=self._guard, args=[context.Event(), context.Event()])
        self.sentinel.start()

    def mend(self) -> bool:
        """Replace the tasks that died. False when only a new cluster will help."""
        for lane, pulse in self.pulses.items():
            if time.monotonic() - pulse.at > (_SILENCE_SECONDS if pulse.pid else _START_SECONDS):
                return False
            if pulse.pid and not _is_alive(pulse.pid):
                logger.warning("The %s lane died and is started again.", lane)
                self._enqueue(lane)
        return self.sentinel.is_alive()

    def stop(self) -> None:
        self.stopping.value = True
        deadline = time.monotonic() + settings.SHUTDOWN_GRACE_SECONDS + 3
        while time.monotonic() < deadline and any(pulse.pid and _is_alive(pulse.pid) for pulse in self.pulses.values()):
            time.sleep(_CHECK_SECONDS / 2)
        # The lanes have handed their work back. Django-Q's own shutdown can wait forever, and has nothing to save.
        assert self.sentinel.pid
        with suppress(ProcessLookupError):
            os.killpg(self.sentinel.pid, signal.SIGKILL)
        self.sentinel.kill()
        self.sentinel.join()
        with suppress(*OUTAGE):
            self.broker.purge_queue()

    def _enqueue(self, lane: str) -> None:
        async_task(f"{__name__}.run_lane", lane, broker=self.broker)
        self.pulses[lane].pid, self.pulses[lane].at = 0, time.monotonic()

    def _guard(self, stop_event: object, start_event: object) -> None:
        os.setpgid(0, 0)  # Ctrl-C reaches the supervisor alone
        # Django-Q would report each lane that ends on request as a critical death.
        logging.getLogger("django-q").addFilter(lambda record: not self.stopping.value)
        threading.Thread(target=self._end_with_supervisor, daemon=True).start()
        Sentinel(stop_event, start_event, uuid.uuid4(), self.broker)

    def _end_with_supervisor(self) -> None:
        while os.getppid() == self.supervisor_pid:
            time.sleep(_CHECK_SECONDS)
        self.stopping.value = True
        time.sleep(settings.SHUTDOWN_GRACE_SECONDS + 1)
        os.killpg(0, signal.SIGKILL)


def run_lane(name: str) -> None:
    """The Django-Q task."""
    cluster = _Cluster.current
    pulse, sentinel_pid = cluster.pulses[name], os.getppid()
    pulse.pid = os.getpid()
    # A deployment may signal every process; only the supervisor decides when a lane stops.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Django-Q deletes a task's row when it ends, which a lane that is killed never does.
    OrmQ.objects.filter(key=cluster.broker.list_key, lock__gt=timezone.now() + timedelta(days=1)).delete()
    connection.close()

    def stopping() -> bool:
        pulse.at = time.monotonic()
        return cluster.stopping.value or os.getppid() != sentinel_pid

    try:
        run_event_loop(import_string(settings.WORKER_LANES[name])().run(stopping))
    except Exception:
        logger.exception("The %s lane crashed.", name)
        time.sleep(1)
    finally:
        os._exit(0)


def supervise(stopping: Callable[[], bool]) -> None:
    for lane in settings.WORKER_LANES.values():
        import_string(lane)  # once, before the fork
    cluster = None
    while not stopping():
        try:
            cluster = cluster or _Cluster()
            if not cluster.mend():
                logger.warning("The workers stopped answering and are started again.")
                cluster.stop()
                cluster = None
        except OUTAGE as error:
            logger.warning("Waiting for the database: %s", error)
            connection.close()
            time.sleep(1)
        time.sleep(_CHECK_SECONDS)
    if cluster:
        cluster.stop()


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
