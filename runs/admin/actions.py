"""The buttons on a run."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.llm.forms import ModelSpecField
from evalplatform.teams.access import Actor
from runs import control
from runs.admin.links import back_to, home_of
from runs.admin.query import Query, ResultsQuery
from runs.admin.start_form import instructions_field, ratings_field
from runs.models import Run
from runs.reports.baselines import baseline_of, pin_baseline, unpin_baseline
from runs.reports.export import ResultsFormat, download_results
from runs.reports.metrics import numbered_pass, shown_pass
from runs.request import JudgeChoice


@page(Run, "stop", methods=["POST"])
def stop(request: AdminRequest, run: Run) -> HttpResponse:
    control.stop_run(request.actor, run)
    return redirect(back_to(request, run))


@page(Run, "retry", methods=["POST"])
def retry(request: AdminRequest, run: Run) -> HttpResponse:
    control.retry_failed(request.actor, run)
    return redirect(back_to(request, run))


class JudgeAgainForm(ActorForm):
    instructions = instructions_field()
    ratings = ratings_field()

    def __init__(self, actor: Actor, run: Run, data: Any) -> None:
        self.run, scoring = run, shown_pass(run).scoring
        super().__init__(actor, data, initial={"instructions": scoring.instructions, "ratings": scoring.ratings})

    def prepare_fields(self) -> None:
        self.fields["judge"] = ModelSpecField(self.actor, label="Judge", help_text="Use your strongest model.")
        self.order_fields(["judge"])
        if self.run.workflow_id:
            del self.fields["ratings"]

    def choice(self) -> JudgeChoice:
        values = dict(self.cleaned_data)
        return JudgeChoice.parse(dict(values.pop("judge")) | values)


@page(Run, "judge_again", write=True, methods=["GET", "POST"])
def judge_again(request: AdminRequest, run: Run) -> HttpResponse:
    form = JudgeAgainForm(request.actor, run, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_shown_on(form, {"judge": "judge", "budgetUsd": "judge", "ratings": "ratings"}):
            control.judge_again(request.actor, run, form.choice())
            return redirect(home_of(run))
    context = {"form": form, "run": run, "scoring": shown_pass(run).scoring, "back": home_of(run)}
    return show(request, "runs/judge_again.html", "Judge again", **context)


class PinQuery(Query):
    model: int = 0


@page(Run, "pin", methods=["POST"])
def pin(request: AdminRequest, run: Run) -> HttpResponse:
    pin_baseline(request.actor, run, PinQuery.of(request).model)
    messages.success(request, f"The other evaluations of {run.agent} are now compared with this one.")
    return redirect(back_to(request, run))


@page(Run, "unpin", methods=["POST"])
def unpin(request: AdminRequest, run: Run) -> HttpResponse:
    # From an old page, this must not unpin the run that has since taken its place.
    if (baseline := baseline_of(run)) and baseline.run_id == run.pk:
        unpin_baseline(request.actor, baseline.agent)
    return redirect(back_to(request, run))


class ExportQuery(ResultsQuery):
    format: ResultsFormat = "csv"


@page(Run, "export")
def export(request: AdminRequest, run: Run) -> HttpResponseBase:
    query = ExportQuery.of(request)
    judging_pass = numbered_pass(run, query.judging_pass)
    return download_results(run, query.format, judging_pass, query.results(run, judging_pass))
