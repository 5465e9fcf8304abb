from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import url_has_allowed_host_and_scheme

from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.errors import Refused
from runs.models import Result, Run
from runs.review import queues
from runs.review.entries import load_entries
from runs.review.forms import ReviewForm
from runs.review.measures import measure_judges
from runs.review.verdicts import ReviewBody, save_review, withdraw_review

_LISTED = 50


@page(Run, "review", tab="Review", order=50)
def random_sample(request: AdminRequest, run: Run) -> HttpResponse:
    entry = next(iter(load_entries(run, queues.next_in_sample(run, 1))), None)
    return _show(
        request,
        run,
        "sample",
        entry=entry,
        conversation=entry and entry.result.conversation(),
        is_open=queues.sample_is_open(run),
        sampled=queues.reviews_of(run).filter(sampled=True).count(),
        judges=measure_judges(run),
    )


@page(Run, "doubtful")
def doubtful(request: AdminRequest, run: Run) -> HttpResponse:
    found = queues.next_doubtful(run, _LISTED + 1)
    entries = load_entries(run, list(found)[:_LISTED])
    rows = list(zip(entries, found.values(), strict=False))
    return _show(request, run, "doubtful", rows=rows, more=len(found) > _LISTED)


@page(Run, "reviewed")
def reviewed(request: AdminRequest, run: Run) -> HttpResponse:
    reviews = queues.reviews_of(run).select_related("reviewer").order_by("-updated_at", "-pk")
    shown = Paginator(reviews, _LISTED).get_page(request.GET.get("page"))
    entries = load_entries(run, [queues.Item(review.result_id, review.item_index) for review in shown])
    return _show(request, run, "reviewed", rows=list(zip(entries, shown, strict=True)), shown=shown)


@page(Result, "review", methods=["POST"])
def review_item(request: AdminRequest, result: Result) -> HttpResponse:
    form = ReviewForm(request.POST)
    if not form.is_valid():
        raise Refused(" ".join(f"{field}: {errors[0]}" for field, errors in form.errors.items()))
    index, verdict, note = (form.cleaned_data[name] for name in ("item", "verdict", "note"))
    body = ReviewBody.parse({"resultId": result.pk, "itemIndex": index, "passed": verdict == "passed", "note": note})
    if verdict == "withdrawn":
        withdraw_review(request.actor, get_object_or_404(result.reviews, item_index=index))
        messages.success(request, "The review is withdrawn, and the judge's verdict counts again.")
    else:
        save_review(request.actor, result.run, body)
        messages.success(request, f"Saved: the item {verdict}.")
    back = request.POST.get("back", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else result)


def _show(request: AdminRequest, run: Run, view: str, **context: object) -> HttpResponse:
    context |= {"run": run, "tabs_of": run, "under_tab": "review", "view": view}
    return show(request, f"review/{view}.html", run.display_name, **context)
