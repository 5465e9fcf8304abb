"""One result, alone or beside another."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from cases.models import Case
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.values import Id
from runs.admin.query import Query, ResultsQuery
from runs.models import JudgingPass, Result
from runs.reports.grid import grid
from runs.reports.items import data_items
from runs.reports.metrics import numbered_pass, shown_pass
from tools.stores.document import Change
from tools.toolbox import WRITES, Toolbox


@page(Result, "change")
def result_page(request: AdminRequest, result: Result) -> HttpResponse:
    run, query = result.run, ResultsQuery.of(request)
    judging_pass = numbered_pass(run, query.judging_pass)
    ids = query.results(run, judging_pass).values_list("pk", flat=True)
    [row] = grid(run, judging_pass, [result.case], query.metric)
    return show(
        request,
        "runs/result.html",
        result.case.title,
        **_details(result, judging_pass),
        query=query,
        previous=ids.filter(pk__lt=result.pk).order_by("-pk").first(),
        next=ids.filter(pk__gt=result.pk).order_by("pk").first(),
        siblings=list(zip(run.snapshot.models, row.cells, strict=True)),
        in_library=request.actor.visible(Case).filter(pk=result.case.case_id or 0).exists(),
    )


class PairQuery(Query):
    baseline: Id | None = None


@page(Result, "side_by_side")
def side_by_side(request: AdminRequest, result: Result) -> HttpResponse:
    other = get_object_or_404(request.actor.visible(Result), pk=PairQuery.of(request).baseline or result.pk)
    sides = {name: _details(each, shown_pass(each.run)) for name, each in (("baseline", other), ("candidate", result))}
    compared = {"baseline": other.run_id, "model": result.model_index, "baselineModel": other.model_index}
    back = f"{result.run.page_url('compare')}?{urlencode(compared)}#cases"
    return show(request, "runs/side_by_side.html", result.case.title, sides=sides, back=back)


def _details(result: Result, judging_pass: JudgingPass) -> dict[str, Any]:
    [item] = data_items(result.run, [result], judging_pass, conversations=False)
    conversation = result.conversation()
    played = conversation[[message.role for message in conversation].index("user") :] if conversation else []
    return {
        "run": result.run,
        "result": result,
        "item": item,
        "judging_pass": judging_pass,
        "model": result.run.snapshot.models[result.model_index],
        "conversation": conversation,
        "reply": next((each.content for each in reversed(played) if each.role == "assistant" and each.content), ""),
        "changes": _store_changes(result),
    }


def _store_changes(result: Result) -> list[Change] | None:
    """None when the run has no store."""
    tools = result.run.snapshot.tools
    if not any(tool.implementation and tool.implementation.kind == "store" for tool in tools):
        return None
    state = result.transcript.state.get("tools", {}) if hasattr(result, "transcript") else {}
    return Toolbox.load(tools).changes(state) if state.get(WRITES) else []
