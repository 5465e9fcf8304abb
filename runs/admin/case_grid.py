"""One page of a run's cases, as the filters leave them."""

from typing import NamedTuple

from django.core.paginator import Page, Paginator

from runs.admin.query import ResultsQuery
from runs.models import JudgingPass, Run
from runs.reports.filters import Outcome
from runs.reports.grid import GridRow, grid
from runs.reports.scores import plain_rows

CASES_PER_PAGE = 25


class CaseGrid(NamedTuple):
    page: Page
    rows: list[GridRow]
    matching: set[int] | None  # the page's results that pass the filters; None without a filter
    outcomes: list[tuple[str, str]]


def case_grid(run: Run, judging_pass: JudgingPass, query: ResultsQuery, page_number: str | None) -> CaseGrid:
    results, matching = query.results(run, judging_pass), None
    if query.outcome or query.tag:
        # Read once: counting and then paging would each search all the results.
        ids = sorted(case for (case,) in plain_rows(results.distinct(), "case"))
        page = Paginator(ids, CASES_PER_PAGE).get_page(page_number)
    else:
        page = Paginator(run.cases.order_by("pk").values_list("pk", flat=True), CASES_PER_PAGE).get_page(page_number)
    cases = list(run.cases.filter(pk__in=list(page)).defer("stored_content").order_by("pk"))
    if query.narrows:
        matching = set(results.filter(case__in=cases).values_list("pk", flat=True))
    return CaseGrid(page, grid(run, judging_pass, cases, query.metric), matching, Outcome.choices)
