"""A person's verdicts, and the scores that follow them."""

from django.db import transaction
from django.db.models import F
from pydantic import Field, StrictBool

from evalplatform import limits
from evalplatform.errors import Conflict, Refused
from evalplatform.teams.access import Actor
from evalplatform.values import Id, Value
from judging.items import counted
from judging.rubric import reviewed_columns
from runs.models import Result, ResultStatus, Review, Run, Work
from runs.reports.summary import expire_reports
from runs.review.queues import extend_sample, rubric_judgments


class ReviewBody(Value):
    result_id: Id
    item_index: int = Field(ge=0, lt=limits.ITEMS_PER_CASE)
    passed: StrictBool
    note: str = Field("", max_length=limits.NOTE_LENGTH)


@transaction.atomic
def save_review(actor: Actor, run: Run, body: ReviewBody) -> Review:
    """Confirm or overrule one verdict. It takes the place of any earlier review of that item."""
    actor.require_edit(run)
    result = _hold(run, body.result_id)
    if body.item_index >= result.case.item_count:
        raise Refused(f"This case has {counted(result.case.item_count, 'item')}, numbered from 0.", "itemIndex")
    verdict = {"passed": body.passed, "note": body.note.strip(), "reviewer": actor.user}
    review, _ = result.reviews.update_or_create(item_index=body.item_index, defaults=verdict)
    _rescore(result)
    extend_sample(run)
    review.refresh_from_db(fields=["sampled"])

    judgment = rubric_judgments().filter(result=result, judging_pass=run.current_pass_id).first()
    judged = judgment.judged.verdicts[body.item_index].passed if judgment else None
    action = "reviewed" if judged is None else "confirmed" if judged == body.passed else "overruled"
    actor.audit(action, review, f"Judge: {_word(judged)}. Person: {_word(body.passed)}. {review.note}".strip())
    return review


@transaction.atomic
def withdraw_review(actor: Actor, review: Review) -> None:
    """Let the judge's verdict count again."""
    actor.require_edit(review)
    result = _hold(review.result.run, review.result_id)
    if result.reviews.filter(pk=review.pk, sampled=True).exists():
        raise Conflict("This review is part of the random sample. It can be changed, but not withdrawn.")
    actor.audit("withdrew", review, f"Person: {_word(review.passed)}. {review.note}".strip())
    review.delete()
    _rescore(result)


def _hold(run: Run, result_id: int) -> Result:
    # Besides outdating cached reports, this takes the lock under which workers lease results.
    Run.objects.filter(pk=run.pk).update(revision=F("revision") + 1)
    expire_reports(run)
    result = run.results.select_related("case").filter(pk=result_id).first()
    if result is None:
        raise Refused(f"This evaluation has no result with id {result_id}.", "resultId")
    if result.status != ResultStatus.COMPLETED:
        raise Conflict("Only a completed conversation can be reviewed.", "resultId")
    if result.work == Work.ACTIVE:  # its worker has read the reviews already, and would miss this change
        raise Conflict("This result is being judged right now. Try again in a moment.", "resultId")
    return result


def _rescore(result: Result) -> None:
    reviews = dict(result.reviews.values_list("item_index", "passed"))
    for judgment in rubric_judgments().filter(result=result):
        columns = reviewed_columns(result.case.content.scoring_items, judgment.judged.verdicts, reviews)
        result.judgments.filter(pk=judgment.pk).update(**columns)


def _word(passed: bool | None) -> str:
    return "no verdict" if passed is None else "passed" if passed else "failed"
