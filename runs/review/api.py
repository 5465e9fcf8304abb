from collections.abc import Mapping
from datetime import datetime

from django.db.models import QuerySet
from pydantic import Field

from evalplatform.api.base import Paging, Resource, verb
from evalplatform.llm.targets import ModelSpec
from evalplatform.values import Id, Value
from judging.agreement import Estimate
from runs.api.evaluations import Evaluations
from runs.models import Review, Run
from runs.review import queues
from runs.review.entries import load_entries
from runs.review.measures import measure_judges
from runs.review.verdicts import ReviewBody, save_review, withdraw_review


class ReviewReply(ReviewBody):
    id: int
    evaluation_id: int
    sampled: bool
    reviewer: str | None
    updated_at: datetime


class ReviewQuery(Paging):
    evaluation_id: Id | None = None
    result_id: Id | None = None
    sampled: bool | None = None


class Reviews(Resource):
    """People's verdicts on scoring items. An evaluation's `:review` gives or changes one."""

    path = collection = "reviews"
    model = Review
    reply = ReviewReply
    list_query = ReviewQuery
    offers = ("list", "retrieve")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        query = self.query or ReviewQuery()
        wanted = {"result__run": query.evaluation_id, "result": query.result_id, "sampled": query.sampled}
        queryset = queryset.filter(**{lookup: value for lookup, value in wanted.items() if value is not None})
        return queryset.select_related("result", "reviewer")

    def present(self, obj: Review) -> ReviewReply:
        return _review_reply(obj)


def _review_reply(review: Review) -> ReviewReply:
    return ReviewReply(
        id=review.pk,
        evaluation_id=review.result.run_id,
        result_id=review.result_id,
        item_index=review.item_index,
        passed=review.passed,
        note=review.note,
        sampled=review.sampled,
        reviewer=review.reviewer.username if review.reviewer else None,
        updated_at=review.updated_at,
    )


@verb(Evaluations, "review", body=ReviewBody, reply=ReviewReply)
def review(view: Evaluations, run: Run, body: ReviewBody) -> ReviewReply:
    """Confirm or overrule one item's verdict. The scores of every judging pass follow it."""
    return _review_reply(save_review(view.actor, run, body))


@verb(Reviews, "withdraw", reply=ReviewReply)
def withdraw(view: Reviews, review: Review) -> ReviewReply:
    """Remove a review, so that the judge's verdict counts again. One in the random sample can only be changed."""
    reply = _review_reply(review)
    withdraw_review(view.actor, review)
    return reply


class ReviewQueueQuery(Value):
    size: int = Field(20, ge=1, le=100)


class ReviewQueueItem(Value):
    result_id: int
    item_index: int
    text: str
    judge_passed: bool | None
    doubt: queues.Doubt | None


class ReviewQueue(Value):
    sample: list[ReviewQueueItem]
    doubtful: list[ReviewQueueItem]


@verb(Evaluations, "reviewQueue", method="GET", query=ReviewQueueQuery, reply=ReviewQueue)
def review_queue(view: Evaluations, run: Run, query: ReviewQueueQuery) -> ReviewQueue:
    """The next unreviewed items. One in `sample` measures the judge once all before it are reviewed too."""
    sample, doubtful = dict.fromkeys(queues.next_in_sample(run, query.size)), queues.next_doubtful(run, query.size)
    return ReviewQueue(sample=_queue_items(run, sample), doubtful=_queue_items(run, doubtful))


def _queue_items(run: Run, doubts: Mapping[queues.Item, queues.Doubt | None]) -> list[ReviewQueueItem]:
    return [
        ReviewQueueItem(
            result_id=entry.result.pk,
            item_index=entry.item_index,
            text=entry.item.label,
            judge_passed=entry.judge_passed,
            doubt=doubt,
        )
        for entry, doubt in zip(load_entries(run, list(doubts)), doubts.values(), strict=True)
    ]


class AgreementFigure(Value):
    value: float
    interval: tuple[float, float]


class JudgeAgreement(Value):
    pass_number: int
    judge: ModelSpec
    items: int
    agreed_passes: int
    agreed_fails: int
    false_passes: int
    false_fails: int
    agreement: AgreementFigure | None
    kappa: AgreementFigure | None
    false_pass_rate: AgreementFigure | None


class JudgeAgreements(Value):
    judges: list[JudgeAgreement]


@verb(Evaluations, "agreement", method="GET", reply=JudgeAgreements)
def agreement(view: Evaluations, run: Run) -> JudgeAgreements:
    """How each pass's judge compares with people on the random sample, newest first."""
    judges = [
        JudgeAgreement(
            pass_number=number,
            judge=judge.spec,
            items=tally.size,
            **tally._asdict(),
            agreement=_figure(tally.agreement),
            kappa=_figure(tally.kappa),
            false_pass_rate=_figure(tally.false_pass_rate),
        )
        for number, judge, tally in measure_judges(run)
    ]
    return JudgeAgreements(judges=judges)


def _figure(estimate: Estimate | None) -> AgreementFigure | None:
    return AgreementFigure(**estimate._asdict()) if estimate else None
