"""A run's results as a file, streamed a page at a time."""

from collections.abc import Iterator
from typing import Any, Literal

from django.db.models import QuerySet
from django.http.response import HttpResponseBase

from cases import tables
from runs.models import JudgingPass, Result, Run
from runs.reports.items import DataItem, data_items, one_page
from runs.reports.metrics import Metric, metrics_of, shown_pass
from runs.snapshot import RATINGS, RUBRIC

ResultsFormat = Literal["jsonl", "csv", "xlsx"]

_BATCH = 500
_COLUMNS = ["id", "case id", "task", "tags", "model", "trial", "status", "end reason", "error", "last reply"]
_USAGE = ["input tokens", "cached input tokens", "output tokens", "tool calls", "user turns", "seconds", "cost usd"]


def download_results(
    run: Run, format: ResultsFormat, judging_pass: JudgingPass | None = None, results: QuerySet[Result] | None = None
) -> HttpResponseBase:
    """JSON Lines holds whole data items; a spreadsheet has one row for each, without the steps in between."""
    judging_pass = shown_pass(run, judging_pass)
    name = f"{run.display_name} results"
    items = every_item(run, judging_pass, run.results.all() if results is None else results)
    if format == "jsonl":
        return tables.jsonl_response(name, (item.model_dump(mode="json") for item in items))
    metrics = metrics_of(run, judging_pass)
    header = [*_COLUMNS, *(column for metric in metrics for column in _score_columns(metric)), *_USAGE]
    return tables.table_response(name, format, header, (_row(run, metrics, item) for item in items))


def every_item(run: Run, judging_pass: JudgingPass, results: QuerySet[Result]) -> Iterator[DataItem]:
    last = 0
    while batch := list(results.filter(pk__gt=last).order_by("pk")[:_BATCH]):
        last = batch[-1].pk
        while batch:
            page = one_page(run, batch, judging_pass, conversations=True)
            yield from data_items(run, page, judging_pass, conversations=True)
            batch = batch[len(page) :]


def _score_columns(metric: Metric) -> list[str]:
    if metric.evaluator:
        return [f"evaluator {metric.name} {part}" for part in ("status", "score", "passed", "judgment", "reason")]
    more = {
        RUBRIC: ["vetoed", "failed items"],
        RATINGS: ["correctness", "efficiency", "measured efficiency", "summary"],
    }
    return [f"{metric.key} {part}" for part in ["status", "score", "passed", *more.get(metric.key, [])]]


def _score_cells(metric: Metric, item: DataItem) -> list[Any]:
    if metric.evaluator:
        [own] = [each for each in item.evaluator_results if each.evaluator_id == metric.evaluator.id]
        return [own.status, own.score, own.passed, own.judgment, own.reason]
    if not (judged := getattr(item, metric.key)):
        return [None] * len(_score_columns(metric))
    cells = [judged.status, judged.score, judged.passed]
    if metric.key == RUBRIC:
        cells += [
            judged.vetoed,
            "\n".join(f"{each.text}: {each.reason}" for each in judged.items if each.passed is False),
        ]
    elif metric.key == RATINGS:
        cells += [judged.correctness, judged.efficiency, judged.measured_efficiency, judged.summary]
    return cells


def _row(run: Run, metrics: list[Metric], item: DataItem) -> list[Any]:
    messages, usage = item.conversation.messages, item.usage
    tokens = [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens]
    return [
        item.id,
        item.case_id,
        next((message.content for message in messages if message.role == "user"), ""),
        ", ".join(item.tags),
        run.snapshot.models[item.model_index].label,
        item.trial,
        item.status.value,
        item.end_reason and item.end_reason.value,
        item.error,
        next((each.content for each in reversed(messages) if each.role == "assistant" and each.content), ""),
        *(cell for metric in metrics for cell in _score_cells(metric, item)),
        *(tokens if usage.tokens_measured else [None] * 3),
        usage.tool_calls,
        usage.user_turns,
        usage.duration_seconds,
        item.cost_usd,
    ]
