"""A result is split in three tables so that lists and reports read only narrow rows."""

from functools import cached_property

from django.conf import settings
from django.db import models

from evalplatform.fields import JsonText, Text
from evalplatform.llm.messages import Message
from evalplatform.teams.models import Owned
from judging.judgments import Judged
from runs.models.runs import JudgingPass, Run, RunCase


class ResultStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class EndReason(models.TextChoices):
    ANSWERED = "answered"
    USER_ENDED = "user_ended"
    MAX_USER_TURNS = "max_user_turns"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    STEP_LIMIT = "step_limit"
    CONTEXT_OVERFLOW = "context_overflow"
    TIMEOUT = "timeout"
    MODEL_ERROR = "model_error"
    TOOL_ERROR = "tool_error"
    SIMULATOR_ERROR = "simulator_error"
    HARNESS_ERROR = "harness_error"
    WORKER_ERROR = "worker_error"
    STOPPED = "stopped"
    BUDGET = "budget"

    @property
    def status(self) -> ResultStatus:
        if self in (EndReason.STOPPED, EndReason.BUDGET):
            return ResultStatus.CANCELLED
        return ResultStatus.FAILED if self == EndReason.TIMEOUT or self.endswith("_error") else ResultStatus.COMPLETED


class Work(models.IntegerChoices):
    """Whether a result still needs a worker: to play it or, once it is completed, to judge it."""

    DONE = 0
    WAITING = 1
    ACTIVE = 2


class Result(Owned):
    """One case × model × trial."""

    project_path = "run__project"
    agent_path = "run__agent"

    run = models.ForeignKey(Run, models.CASCADE, related_name="results")
    case = models.ForeignKey(RunCase, models.DO_NOTHING, related_name="results")
    model_index = models.PositiveSmallIntegerField()
    trial = models.PositiveSmallIntegerField()  # from 0
    status = models.CharField(max_length=10, choices=ResultStatus, db_default="queued")
    end_reason = models.CharField(max_length=20, choices=EndReason, db_default="")

    work = models.PositiveSmallIntegerField(choices=Work, db_default=1)
    lease_id = models.BigIntegerField(null=True)
    interruptions = models.PositiveSmallIntegerField(db_default=0)  # since it last made progress

    # The tested model's own figures.
    input_tokens = models.BigIntegerField(db_default=0)
    cached_input_tokens = models.BigIntegerField(db_default=0)
    output_tokens = models.BigIntegerField(db_default=0)
    tokens_measured = models.BooleanField(db_default=True)
    tool_calls = models.PositiveIntegerField(db_default=0)
    user_turns = models.PositiveIntegerField(db_default=0)
    duration_seconds = models.FloatField(db_default=0)

    # Null when unknown.
    model_cost_usd = models.FloatField(null=True, db_default=0)
    user_cost_usd = models.FloatField(null=True, db_default=0)
    tools_cost_usd = models.FloatField(null=True, db_default=0)

    error = Text(db_default="")

    class Meta:
        indexes = [
            models.Index(fields=["run", "lease_id", "id"], condition=models.Q(work__gt=0), name="unfinished_results")
        ]

    def __str__(self) -> str:
        return f"Result {self.pk}"

    def conversation(self) -> list[Message]:
        """Every message, system prompt included. Step numbers count these from 1."""
        steps = self.transcript.steps if hasattr(self, "transcript") else self.case.content.opening
        return self.run.snapshot.with_system_prompt(steps)


class Transcript(models.Model):
    """Exists once a result has taken a step."""

    result = models.OneToOneField(Result, models.CASCADE, primary_key=True)
    size = models.PositiveIntegerField()  # characters of stored_steps
    session_id = models.CharField(max_length=32, blank=True)
    state = JsonText(default=dict)  # "tools": the ToolSession's state; the other keys let the engine resume
    stored_steps = JsonText()

    @cached_property
    def steps(self) -> list[Message]:
        return [Message.model_validate(step) for step in self.stored_steps]


class Judgment(models.Model):
    """One scorer's finished judgment of a result.

    Where a completed result has no row yet, the judgment is pending while the result has work left, else cancelled.
    """

    judging_pass = models.ForeignKey(JudgingPass, models.CASCADE, related_name="judgments", db_index=False)
    result = models.ForeignKey(Result, models.CASCADE, related_name="judgments")
    scorer = models.CharField(max_length=32)  # see runs.snapshot
    status = models.CharField(max_length=8)  # valid, invalid or error

    # The rubric's 0–100 after any reviews, or an evaluator's label's number. Ratings are scored in reports.
    score = models.FloatField(null=True)
    # Rubric: `marks` has "1" or "0" for each item, after any reviews; the judge's own verdicts are in `judged`.
    passed = models.BooleanField(null=True)
    vetoed = models.BooleanField(db_default=False)
    marks = models.CharField(max_length=100, db_default="")
    correctness = models.PositiveSmallIntegerField(null=True)
    efficiency = models.PositiveSmallIntegerField(null=True)

    cost_usd = models.FloatField(null=True, db_default=0)
    stored_judged = JsonText()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judging_pass", "scorer", "result"], name="judged_once")]
        # Reports read these columns from the index, and so never touch the judges' long texts.
        indexes = [
            models.Index(
                fields=[
                    *("judging_pass", "scorer", "result", "status", "score", "passed", "vetoed", "marks"),
                    *("correctness", "efficiency", "cost_usd"),
                ],
                name="judged_figures",
            )
        ]

    @cached_property
    def judged(self) -> Judged:
        return Judged.model_validate(self.stored_judged)


class Review(Owned):
    """A person's verdict on one item of one result. It holds for every judging pass."""

    project_path = "result__run__project"
    agent_path = "result__run__agent"

    result = models.ForeignKey(Result, models.CASCADE, related_name="reviews")
    item_index = models.PositiveSmallIntegerField()  # from 0
    passed = models.BooleanField()
    note = Text(blank=True)
    sampled = models.BooleanField(default=False)  # offered by the random sample, so it may measure a judge
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["result", "item_index"], name="one_review_per_item")]

    def __str__(self) -> str:
        return f"Item {self.item_index + 1} of result {self.result_id}"
