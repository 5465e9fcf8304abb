"""What the pages of runs read from their query strings."""

from typing import Self
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import ConfigDict, Field

from evalplatform import limits
from evalplatform.values import Id, Value
from runs.models import JudgingPass, Result, Run
from runs.reports.filters import Outcome, filter_results


class Query(Value):
    model_config = ConfigDict(extra="ignore")

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        """A control that was left empty counts as not given."""
        given = request.POST if request.method == "POST" else request.GET
        return cls.parse({name: value for name, value in given.items() if value})


class ResultsQuery(Query):
    """Which of a run's results are wanted, and by which judging pass."""

    judging_pass: Id | None = None
    outcome: Outcome | None = None
    tag: str | None = None
    model: int | None = Field(None, ge=0, lt=limits.MODELS_PER_RUN)
    metric: str | None = None

    @property
    def narrows(self) -> bool:
        return bool(self.outcome or self.tag or self.model is not None)

    @property
    def encoded(self) -> str:
        """For links that keep the same view of the results."""
        return urlencode(self.model_dump(mode="json", exclude_none=True))

    @property
    def suffix(self) -> str:
        return self.encoded and f"?{self.encoded}"

    def results(self, run: Run, judging_pass: JudgingPass) -> QuerySet[Result]:
        return filter_results(run.results.all(), judging_pass, outcome=self.outcome, tag=self.tag, model=self.model)
