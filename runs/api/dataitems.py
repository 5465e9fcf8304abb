from collections.abc import Sequence
from typing import Literal

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from pydantic import Field

from evalplatform import limits
from evalplatform.api.base import Paging, Resource, verb
from evalplatform.values import Id
from runs.api.evaluations import Evaluations, PassQuery
from runs.models import EndReason, JudgingPass, Result, ResultStatus, Run
from runs.reports.export import ResultsFormat, download_results
from runs.reports.filters import Outcome, filter_results
from runs.reports.items import DataItem, data_items, one_page
from runs.reports.metrics import numbered_pass


class ResultFilters(PassQuery):
    outcome: Outcome | None = None
    tag: str | None = None
    model_index: int | None = Field(None, ge=0, lt=limits.MODELS_PER_RUN)
    case_id: Id | None = None
    trial: int | None = Field(None, ge=0, lt=limits.TRIALS_PER_RUN)
    status: ResultStatus | None = None
    end_reason: EndReason | None = None

    def apply(self, results: QuerySet[Result], judging_pass: JudgingPass) -> QuerySet[Result]:
        exact = {
            "case__case_id": self.case_id,
            "trial": self.trial,
            "status": self.status,
            "end_reason": self.end_reason,
        }
        results = results.filter(**{column: value for column, value in exact.items() if value is not None})
        return filter_results(results, judging_pass, outcome=self.outcome, tag=self.tag, model=self.model_index)


class DataItemQuery(Paging, ResultFilters):
    view: Literal["full", "basic"] = "full"


class DataItems(Resource):
    """An evaluation's results. `view=basic` leaves out the messages; a page ends early rather than pass 8 MB."""

    path = "evaluations/{run}/dataitems"
    collection = "dataitems"
    model = Result
    reply = DataItem
    list_query = DataItemQuery
    offers = ("list", "retrieve")

    judging_pass: JudgingPass

    def narrow(self, queryset: QuerySet) -> QuerySet:
        query = self.query or PassQuery.parse(self.request.GET.dict())
        self.judging_pass = numbered_pass(self.parent, query.judging_pass)
        return self.query.apply(queryset, self.judging_pass) if self.query else queryset

    def present(self, obj: Result) -> DataItem:
        return data_items(self.parent, [obj], self.judging_pass, conversations=True)[0]

    def present_page(self, objects: Sequence[Result]) -> list[DataItem]:
        conversations = self.query.view == "full"
        page = one_page(self.parent, objects, self.judging_pass, conversations=conversations)
        return data_items(self.parent, page, self.judging_pass, conversations=conversations)


class ResultsDownload(ResultFilters):
    format: ResultsFormat = "jsonl"


@verb(Evaluations, "download", method="GET", query=ResultsDownload)
def download(view: Evaluations, run: Run, query: ResultsDownload) -> HttpResponseBase:
    """The results as a file. It takes the same filters as the data items."""
    judging_pass = numbered_pass(run, query.judging_pass)
    return download_results(run, query.format, judging_pass, query.apply(run.results.all(), judging_pass))
