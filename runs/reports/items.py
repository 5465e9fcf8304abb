"""A result as the API, exports and pages show it."""

from collections.abc import Sequence

from django.db.models import Sum
from django.db.models.functions import Length

from cases.content import CaseContent
from evalplatform import limits
from evalplatform.llm.transcripts import ApiMessage, api_messages
from evalplatform.values import JsonObject, Value
from judging.judgments import Finding, Judged
from runs.models import EndReason, JudgingPass, Judgment, Result, ResultStatus, Run, RunCase, Transcript
from runs.reports.figures import CostSplit, known_sum
from runs.reports.metrics import Metric, metrics_of, shown_pass
from runs.reports.scores import Score, ScoreStatus, read_results, read_scores
from runs.snapshot import RATINGS, RECORDED, RUBRIC

_UNJUDGED = Judged(status="error")
_ITEM_OVERHEAD_BYTES = 1000


class ItemConversation(Value):
    messages: list[ApiMessage]  # empty when conversations are left out
    metadata: JsonObject


class ItemUsage(Value):
    input_tokens: int  # includes the cached ones
    cached_input_tokens: int
    output_tokens: int
    tokens_measured: bool
    tool_calls: int
    user_turns: int
    duration_seconds: float


class JudgedItem(Value):
    text: str
    weight: float
    veto: bool
    passed: bool | None  # a person's verdict if there is one
    judge_passed: bool | None
    reason: str | None
    steps: list[int]


class JudgmentResult(Value):
    status: ScoreStatus
    score: float | None
    passed: bool | None
    error: str | None
    raw_reply: str | None  # of an invalid judgment
    shortened: bool  # long tool results were cut to fit the judge


class RubricResult(JudgmentResult):
    vetoed: bool
    items: list[JudgedItem]


class RatingsResult(JudgmentResult):
    correctness: int | None
    efficiency: int | None
    measured_efficiency: float | None
    summary: str | None
    findings: list[Finding]


class EvaluatorResult(JudgmentResult):
    """Its score is the label's own number."""

    evaluator_id: int
    evaluator_display_name: str
    judgment: str | None
    reason: str | None


class DataItem(Value):
    id: int
    case_id: int | None
    title: str
    tags: list[str]
    model_index: int
    trial: int
    status: ResultStatus
    end_reason: EndReason | None
    error: str | None
    conversation: ItemConversation
    usage: ItemUsage
    cost_usd: float | None
    cost: CostSplit
    rubric: RubricResult | None = None
    ratings: RatingsResult | None = None
    evaluator_results: list[EvaluatorResult]
    recorded: JudgmentResult | None = None


def data_items(
    run: Run, results: Sequence[Result], judging_pass: JudgingPass | None = None, *, conversations: bool
) -> list[DataItem]:
    """Takes the same few queries for any number of results."""
    judging_pass = shown_pass(run, judging_pass)
    ids = [result.pk for result in results]
    cases = RunCase.objects.in_bulk({result.case_id for result in results})
    transcripts = Transcript.objects.defer("state").in_bulk(ids) if conversations else {}
    paid = Judgment.objects.filter(result__in=ids, judging_pass__number__lte=judging_pass.number)
    judge_costs: dict[int, float | None] = dict.fromkeys(ids, 0)
    for pk, cost in paid.values_list("result", "cost_usd"):
        judge_costs[pk] = known_sum([judge_costs[pk], cost])

    items = {}
    for result in results:
        case = cases[result.case_id]
        item = items[result.pk] = _unscored_item(result, case, judge_costs[result.pk])
        if conversations:
            steps = transcripts[result.pk].steps if result.pk in transcripts else case.content.opening
            item.conversation.messages = api_messages(run.snapshot.with_system_prompt(steps))
    rows = read_results(Result.objects.filter(pk__in=ids))
    for metric in metrics_of(run, judging_pass):
        # Scores are read first: a judgment stored in between is then still shown as pending.
        scores = read_scores(run, metric, rows)
        judgments = {each.result_id: each for each in Judgment.objects.filter(metric.judgments, result__in=ids)}
        for score in scores:
            _add_score(items[score.result], cases[score.case].content, metric, score, judgments.get(score.result))
    return list(items.values())


def one_page(run: Run, results: Sequence[Result], judging_pass: JudgingPass, *, conversations: bool) -> list[Result]:
    """The first of `results` that fit a page, and at least one. It goes by sizes alone, and loads no transcript."""
    ids = [result.pk for result in results]
    cases = RunCase.objects.filter(pk__in={result.case_id for result in results})
    case_sizes = dict(cases.values_list("pk", Length("stored_content")))
    judgments = Judgment.objects.filter(judging_pass=judging_pass, result__in=ids)
    judged_sizes = dict(judgments.values_list("result").annotate(size=Sum(Length("stored_judged"))))
    transcript_sizes, overhead = {}, _ITEM_OVERHEAD_BYTES
    if conversations:
        transcript_sizes = dict(Transcript.objects.filter(result__in=ids).values_list("result", "size"))
        overhead += len(run.snapshot.system_prompt.encode())
    size = 0
    for position, result in enumerate(results):
        size += overhead + case_sizes[result.case_id] + judged_sizes.get(result.pk, 0)
        size += transcript_sizes.get(result.pk, 0)
        if position and size > limits.PAGE_BYTES:
            return list(results[:position])
    return list(results)


def _unscored_item(result: Result, case: RunCase, judge_cost: float | None) -> DataItem:
    costs = {"model": result.model_cost_usd, "user": result.user_cost_usd, "tools": result.tools_cost_usd}
    cost = CostSplit(**costs, judge=judge_cost, total=known_sum([*costs.values(), judge_cost]))
    metadata = case.content.metadata | {"user_ended": result.end_reason == EndReason.USER_ENDED}
    return DataItem(
        id=result.pk,
        case_id=case.case_id,
        title=case.title,
        tags=case.tags,
        model_index=result.model_index,
        trial=result.trial,
        status=ResultStatus(result.status),
        end_reason=EndReason(result.end_reason) if result.end_reason else None,
        error=result.error or None,
        conversation=ItemConversation(messages=[], metadata=metadata),
        usage=ItemUsage(**{name: getattr(result, name) for name in ItemUsage.model_fields}),
        cost_usd=cost.total,
        cost=cost,
        evaluator_results=[],
    )


def _add_score(item: DataItem, content: CaseContent, metric: Metric, score: Score, judgment: Judgment | None) -> None:
    judged = judgment.judged if judgment else _UNJUDGED
    common: JsonObject = {
        "status": score.status,
        "score": score.value,
        "passed": score.passed,
        "error": judged.error or None,
        "raw_reply": judged.raw_reply or None,
        "shortened": judged.shortened,
    }
    if metric.key == RUBRIC:
        item.rubric = RubricResult(**common, vetoed=score.vetoed, items=_judged_items(content, score, judged))
    elif metric.key == RATINGS:
        item.ratings = RatingsResult(
            **common,
            correctness=score.correctness,
            efficiency=score.efficiency,
            measured_efficiency=score.measured_efficiency,
            summary=judged.summary or None,
            findings=judged.findings,
        )
    elif metric.key == RECORDED:
        item.recorded = JudgmentResult(**common)
    elif metric.evaluator:
        common["score"] = judgment.score if judgment and score.status == "valid" else None
        item.evaluator_results.append(
            EvaluatorResult(
                **common,
                evaluator_id=metric.evaluator.id,
                evaluator_display_name=metric.name,
                judgment=judged.label,
                reason=judged.reason or None,
            )
        )


def _judged_items(content: CaseContent, score: Score, judged: Judged) -> list[JudgedItem]:
    items = []
    for position, item in enumerate(content.scoring_items):
        verdict = judged.verdicts[position] if score.status == "valid" else None
        items.append(
            JudgedItem(
                text=item.label,
                weight=item.weight,
                veto=item.veto,
                passed=score.marks[position] == "1" if verdict else None,
                judge_passed=verdict.passed if verdict else None,
                reason=verdict.reason if verdict else None,
                steps=verdict.steps if verdict else [],
            )
        )
    return items
