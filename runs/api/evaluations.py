from collections.abc import Sequence
from datetime import datetime
from typing import Any

import django_filters
from django.db.models import QuerySet
from pydantic import Field

from evalplatform.api.base import Paging, Resource, verb
from evalplatform.llm.targets import ModelSpec
from evalplatform.operations.api import OperationReply, present_operation
from evalplatform.operations.models import Status
from evalplatform.values import Id, Name, Value
from runs import control
from runs.models import JudgingPass, Run
from runs.reports.evaluation import Evaluation, evaluation, evaluations
from runs.reports.figures import Report
from runs.reports.metrics import numbered_pass
from runs.reports.summary import report
from runs.request import JudgeChoice


class EvaluationChanges(Value):
    display_name: Name


class EvaluationQuery(Paging):
    kind: Run.Kind | None = None
    agent_id: Id | None = None
    workflow_id: Id | None = None


class EvaluationFilters(django_filters.FilterSet):
    status = django_filters.ChoiceFilter(choices=Status.choices)
    displayName = django_filters.CharFilter("display_name", "icontains")
    createdAfter = django_filters.IsoDateTimeFilter("created_at", "gt")
    createdBefore = django_filters.IsoDateTimeFilter("created_at", "lt")


class Evaluations(Resource):
    """Runs and their scores. The list leaves out draft checks unless `kind` asks for them."""

    path = collection = "evaluations"
    model = Run
    body = EvaluationChanges
    reply = Evaluation
    list_query = EvaluationQuery
    filterset = EvaluationFilters
    offers = ("list", "retrieve", "update", "destroy")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        queryset = queryset.defer("stored_request", "stored_snapshot")
        if not self.query:
            return queryset.select_related("current_pass")
        queryset = queryset.filter(**self.query.model_dump(by_alias=False, exclude_none=True, exclude=_PAGING))
        return queryset if self.query.kind else queryset.exclude(kind=Run.Kind.DRAFT_CHECK)

    def present(self, obj: Run) -> Evaluation:
        return evaluation(obj)

    def present_page(self, objects: Sequence[Run]) -> list[Evaluation]:
        return evaluations(objects)

    def current_body(self, obj: Run) -> dict[str, Any]:
        return {"displayName": obj.display_name}

    def save(self, obj: Run, body: EvaluationChanges) -> None:
        obj.display_name = body.display_name
        obj.save(update_fields=["display_name"])

    def remove(self, obj: Run) -> None:
        control.delete_run(self.actor, obj)


_PAGING = set(Paging.model_fields)


def operation_of(run: Run) -> OperationReply:
    assert run.operation
    return present_operation(run.operation)


@verb(Evaluations, "stop", reply=Evaluation)
def stop(view: Evaluations, run: Run) -> Evaluation:
    """Cancel what has not finished, and keep every transcript and judgment so far."""
    control.stop_run(view.actor, run)
    return evaluation(view.find())


@verb(Evaluations, "retryFailed", reply=OperationReply)
def retry_failed(view: Evaluations, run: Run) -> OperationReply:
    """Play the failed results afresh, and ask again for judgments that gave no verdict."""
    return present_operation(control.retry_failed(view.actor, run))


class Rejudge(Value):
    judge: JudgeChoice


@verb(Evaluations, "rejudge", body=Rejudge, reply=OperationReply)
def rejudge(view: Evaluations, run: Run, body: Rejudge) -> OperationReply:
    """Score the saved transcripts in a new judging pass. Neither the tested model nor a tool is called."""
    return present_operation(control.judge_again(view.actor, run, body.judge))


class PassQuery(Value):
    judging_pass: int | None = Field(None, ge=1, le=2**31 - 1, description="A pass's number; the newest by default.")


@verb(Evaluations, "report", method="GET", query=PassQuery, reply=Report)
def full_report(view: Evaluations, run: Run, query: PassQuery) -> Report:
    """The figures of any judging pass, with the scores by tag and the most-failed items."""
    return report(run, numbered_pass(run, query.judging_pass))


class JudgingPassReply(Value):
    id: int
    number: int
    created_at: datetime
    judge: ModelSpec | None
    instructions: str
    ratings: bool
    evaluators: list[str]


class JudgingPasses(Resource):
    """Each time that an evaluation was judged."""

    path = "evaluations/{run}/passes"
    collection = "passes"
    model = JudgingPass
    reply = JudgingPassReply
    offers = ("list",)

    def present(self, obj: JudgingPass) -> JudgingPassReply:
        scoring = obj.scoring
        return JudgingPassReply(
            id=obj.pk,
            number=obj.number,
            created_at=obj.created_at,
            judge=scoring.judge.spec if scoring.judge else None,
            instructions=scoring.instructions,
            ratings=scoring.ratings,
            evaluators=[evaluator.display_name for evaluator in scoring.evaluators],
        )
