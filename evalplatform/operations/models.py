from django.conf import settings
from django.db import models
from django.dispatch import Signal
from django.utils import timezone

from evalplatform.fields import JsonText, Line, Text
from evalplatform.teams.models import ProjectOwned

# Sent with `operation` when someone stops work that has no handler, such as a run.
stop_requested = Signal()
# Sent with `operation` once it is marked as stopped, after which its handler can start nothing more.
stopped = Signal()


class Status(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"


ACTIVE = (Status.PENDING, Status.RUNNING)


class Operation(ProjectOwned):
    """Background work that can be followed and stopped."""

    agent_path = "agent"

    title = Line()
    agent = models.ForeignKey("agents.Agent", models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    handler = Line(blank=True)  # dotted path; blank when something else drives the work and sets the status
    params = JsonText(default=dict)
    resumable = models.BooleanField(default=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING, db_index=True)
    progress = Line(blank=True)
    result = JsonText(default=dict)
    result_url = Line(blank=True, max_length=2000)  # where the admin goes when it has completed
    error = Text(blank=True)
    cost_usd = models.FloatField(null=True, default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    lease_expires_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "background work"

    def __str__(self) -> str:
        return self.title

    @property
    def done(self) -> bool:
        return self.status not in ACTIVE

    def stop(self) -> None:
        if not self.handler:
            stop_requested.send(Operation, operation=self)
        row = Operation.objects.filter(pk=self.pk, status__in=ACTIVE)
        if row.update(status=Status.STOPPED, finished_at=timezone.now()):
            stopped.send(Operation, operation=self)
        self.refresh_from_db()


class Worker(models.Model):
    """A live lane of some `evalplatform worker`. Its row lapses unless the lane keeps renewing it."""

    lane = models.CharField(max_length=20)
    expires_at = models.DateTimeField()


class Installation(models.Model):
    """One row, which lets a process notice that it was given another secret key than the database's."""

    key_fingerprint = models.CharField(max_length=64)
