"""Human review, as it appears on a run's and a result's pages."""

from typing import Any

from django import template
from django.db.models import prefetch_related_objects

from runs.models import JudgingPass, Result, ResultStatus, Run
from runs.review.forms import ReviewForm
from runs.review.measures import measure_judges

register = template.Library()


@register.inclusion_tag("review/controls.html", takes_context=True)
def review_controls(
    context: template.Context, result: Result, item_index: int, verdict_passed: bool | None, blind: bool = False
) -> dict[str, Any]:
    """`verdict_passed` is the judge's own verdict, or None. With `blind`, the form is open and does not reveal it."""
    # Both look-ups are kept, so a page's queries do not grow with its items.
    request: Any = context["request"]
    prefetch_related_objects([result], "reviews__reviewer")
    editable = vars(request).setdefault("reviewable_runs", {})
    if result.run_id not in editable:
        editable[result.run_id] = request.actor.can_edit(result)
    review = next((review for review in result.reviews.all() if review.item_index == item_index), None)
    form = ReviewForm(initial={"note": review and review.note}, auto_id=f"review-{item_index}-%s")
    return {
        "actor": request.actor,
        "result": result,
        "index": item_index,
        "review": review,
        "judged": verdict_passed if isinstance(verdict_passed, bool) and not blind else None,
        "editable": editable[result.run_id] and result.status == ResultStatus.COMPLETED,
        "blind": blind,
        "back": request.get_full_path() + ("" if blind else f"#review-{item_index}"),
        "note": form["note"],
    }


@register.inclusion_tag("review/agreement.html")
def judge_agreement(run: Run, judging_pass: JudgingPass | None) -> dict[str, Any]:
    measured = (
        measure_judges(run, [judging_pass]) if judging_pass and run.cases.filter(item_count__gt=0).exists() else []
    )
    return {"run": run, "tally": measured[0].tally if measured else None}


@register.inclusion_tag("review/estimate.html")
def estimate(value: Any, style: str = ".1%") -> dict[str, Any]:
    return {"figures": value and [format(number, style) for number in (value.value, *value.interval)]}
