from functools import cached_property

from django.conf import settings
from django.db import models

from cases.content import CaseContent
from evalplatform.fields import JsonText, Line, Text
from evalplatform.operations.models import ACTIVE, Operation, Status
from evalplatform.teams.models import Owned, ProjectOwned, Secret
from runs.snapshot import Scoring, Snapshot


class Run(ProjectOwned):
    agent_path = "agent"

    class Kind(models.TextChoices):
        EVALUATION = "evaluation"
        DRAFT_CHECK = "draftCheck", "Draft check"
        IMPORTED = "imported", "Recorded"

    display_name = Line("name")
    kind = models.CharField(max_length=12, choices=Kind, default=Kind.EVALUATION)
    agent = models.ForeignKey("agents.Agent", models.SET_NULL, null=True, related_name="runs")
    version = models.ForeignKey("agents.AgentVersion", models.SET_NULL, null=True, related_name="+")
    workflow_id = models.BigIntegerField(null=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    idempotency_key = Line(null=True)
    request_digest = models.CharField(max_length=64, blank=True)  # tells a resend from another request with its key

    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING, db_index=True)
    error = Text(blank=True)  # why it failed or stopped by itself
    warnings = JsonText(default=list)
    # The work now under way: the run itself, a retry or judging again.
    operation = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")
    # The draft check or improvement that started it, and with which it stops.
    parent_operation = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")
    current_pass = models.ForeignKey("JudgingPass", models.SET_NULL, null=True, related_name="+")
    # Goes up with every change to its results or judgments, so a report can be cached by it.
    revision = models.PositiveIntegerField(default=0)
    local = models.BooleanField(default=False)  # played by the process that started it, not by workers
    total = models.PositiveIntegerField(default=0)
    parallel_runs = models.PositiveIntegerField()
    budget_usd = models.FloatField(null=True)
    spent_usd = models.FloatField(default=0)  # by the work now under way, on calls whose price is known
    finished_at = models.DateTimeField(null=True)

    secrets = models.ManyToManyField(Secret, related_name="+")
    stored_snapshot = JsonText()
    stored_request = JsonText(default=dict)  # fills in "Run again"; its cases are in RunCase.case_id

    class Meta:
        verbose_name = "evaluation"
        constraints = [models.UniqueConstraint(fields=["project", "idempotency_key"], name="unique_idempotency_key")]

    def __str__(self) -> str:
        return self.display_name

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def over_budget(self) -> bool:
        return self.budget_usd is not None and self.spent_usd >= self.budget_usd

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.model_validate(self.stored_snapshot)


class RunCase(Owned):
    """A run's own copy of one case."""

    project_path = "run__project"
    agent_path = "run__agent"

    run = models.ForeignKey(Run, models.CASCADE, related_name="cases")
    case_id = models.BigIntegerField(null=True)  # the library's case, which may since have changed or gone
    fingerprint = models.CharField(max_length=32)
    item_count = models.PositiveSmallIntegerField()
    tags = JsonText(default=list)
    title = Line()
    stored_content = JsonText()

    def __str__(self) -> str:
        return self.title

    @cached_property
    def content(self) -> CaseContent:
        return CaseContent.model_validate(self.stored_content)


class JudgingPass(Owned):
    project_path = "run__project"
    agent_path = "run__agent"

    run = models.ForeignKey(Run, models.CASCADE, related_name="passes")
    number = models.PositiveIntegerField()
    stored_scoring = JsonText()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="unique_pass_number")]

    def __str__(self) -> str:
        return f"Pass {self.number}"

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring.model_validate(self.stored_scoring)


class Lease(models.Model):
    """One worker's share of a run's `parallel_runs`. The results it holds carry its id."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="leases")
    slots = models.PositiveIntegerField(default=0)
    spent_usd = models.FloatField(default=0)  # already counted in the run's, so a batch sent twice counts once
    expires_at = models.DateTimeField()


class Baseline(Owned):
    """The run that an agent's new runs are compared with."""

    project_path = "agent__project"
    agent_path = "agent"

    agent = models.OneToOneField("agents.Agent", models.CASCADE, related_name="baseline")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    model_index = models.PositiveSmallIntegerField(default=0)
