"""How the pages of runs write figures and endings. Whatever is unknown never reads as 0."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django import template

from evalplatform.operations.models import Operation
from judging.items import counted
from judging.ratings import TOP_RATING
from runs.models import EndReason, Run
from runs.reports.comparison import ComparisonVerdict
from runs.reports.estimate import Estimate
from runs.reports.figures import CostSplit, ModelReport
from runs.reports.grid import GridTrial

register = template.Library()

NOTHING = "–"


class Ending(NamedTuple):
    text: str
    cause: str = ""  # the party to look into


class Gap(NamedTuple):
    text: str
    detail: str
    tone: str
    outcome: str  # the filter that lists these results


_PARTIES = {
    "model": "Tested model",
    "user": "Simulated user",
    "tools": "Simulated tools",
    "judge": "Judge",
    "total": "Total cost",
}
_ENDINGS = {
    EndReason.ANSWERED: Ending("The model answered"),
    EndReason.USER_ENDED: Ending("The simulated user ended it"),
    EndReason.MAX_USER_TURNS: Ending("It reached the max user turns"),
    EndReason.TRUNCATED: Ending("The reply was cut off at its token limit"),
    EndReason.REFUSED: Ending("The model refused to answer"),
    EndReason.STEP_LIMIT: Ending("The model reached the max steps"),
    EndReason.CONTEXT_OVERFLOW: Ending("It outgrew the model's context"),
    EndReason.TIMEOUT: Ending("Timed out", "the conversation, which ran past the run timeout"),
    EndReason.MODEL_ERROR: Ending("Model error", "the tested model's provider"),
    EndReason.TOOL_ERROR: Ending("Tool error", "a tool"),
    EndReason.SIMULATOR_ERROR: Ending("Simulator error", "a simulated user or tool"),
    EndReason.HARNESS_ERROR: Ending("Harness error", "the harness"),
    EndReason.WORKER_ERROR: Ending("Worker error", "a worker of this platform"),
    EndReason.STOPPED: Ending("The run was stopped"),
    EndReason.BUDGET: Ending("The budget ran out"),
}
_VERDICTS = {
    "better": ("Better", "good"),
    "no_worse": ("No worse", "good"),
    "worse": ("Worse", "bad"),
    "inconclusive": ("Inconclusive", "warn"),
}
_UNSCORED = {"pending": "Judging", "invalid": "Invalid judgment", "error": "Judge error", "cancelled": "Not judged"}


@register.filter
def points(score: float | None, decimals: int = 1) -> str:
    return NOTHING if score is None else f"{round(score, decimals):zg}"


@register.filter
def signed(difference: float | None) -> str:
    return NOTHING if difference is None else f"{difference:+z.1f}".replace("-", "−")


@register.filter
def span(interval: Sequence[float] | None, decimals: int = 1) -> str:
    return "–".join(points(end, decimals) for end in interval or [])


@register.filter
def percent(rate: float | None) -> str:
    return NOTHING if rate is None else f"{points(100 * rate)}%"


@register.filter
def percent_span(interval: Sequence[float] | None) -> str:
    return f"{span([100 * rate for rate in interval])}%" if interval else ""


@register.filter
def usd(amount: float | None) -> str:
    if amount is None:
        return "Unknown"
    if 0 < amount < 0.0001:
        return "< $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


@register.filter
def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"


@register.filter
def rating(value: float | None) -> str:
    return NOTHING if value is None else f"{points(value)} of {TOP_RATING}"


@register.filter
def tokens(model: ModelReport) -> str:
    return f"{model.tokens:,}" if model.tokens_measured else "Unmeasured"


@register.filter
def any_tokens_measured(models: Sequence[ModelReport]) -> bool:
    return any(model.tokens_measured for model in models)


@register.filter
def parties(cost: CostSplit, whole: CostSplit | None = None) -> list[tuple[str, float | None]]:
    """Without those that have no share in `whole`."""
    shares = dict(whole or cost)
    return [(label, getattr(cost, name)) for name, label in _PARTIES.items() if name == "total" or shares[name] != 0]


@register.filter
def estimated_parties(estimate: Estimate) -> list[tuple[str, int, float | None]]:
    """Those that will be called."""
    labels, calls, costs = _PARTIES | {"total": "Total"}, dict(estimate.calls), dict(estimate.cost)
    return [(label, calls[name], costs[name]) for name, label in labels.items() if calls[name]]


@register.filter
def without_score(model: ModelReport) -> list[Gap]:
    """What a model's card shows apart from its scores."""

    def reasons(status: str) -> str:
        ended = [(EndReason(reason), count) for reason, count in model.end_reasons.items()]
        return ", ".join(
            f"{ending(reason).text.lower()}: {count:,}" for reason, count in ended if reason.status == status
        )

    unusable = sum(each.invalid + each.errors for each in model.metrics)
    gaps = [
        (model.failed, Gap(f"{model.failed:,} failed to run", reasons("failed"), "bad", "failed")),
        (model.cancelled, Gap(f"{model.cancelled:,} cancelled", reasons("cancelled"), "warn", "cancelled")),
        (unusable, Gap(counted(unusable, "invalid judgment"), "", "warn", "invalid")),
    ]
    return [gap for count, gap in gaps if count]


@register.inclusion_tag("runs/interval_bar.html")
def interval_bar(value: float, interval: Sequence[float], least: float, most: float, *marks: float) -> dict[str, Any]:
    def place(number: float) -> str:
        return f"{(number - least) / (most - least):.1%}"

    low, high = map(place, interval)
    return {"value": place(value), "low": low, "high": high, "marks": list(map(place, marks))}


@register.inclusion_tag("runs/interval_bar.html")
def difference_bar(verdict: ComparisonVerdict) -> dict[str, Any]:
    assert verdict.interval and verdict.difference is not None
    reach = 1.2 * max(1, verdict.margin, *map(abs, verdict.interval))
    return interval_bar(verdict.difference, verdict.interval, -reach, reach, -verdict.margin, 0)


@register.filter
def ending(reason: str) -> Ending:
    return _ENDINGS[EndReason(reason)]


@register.filter
def verdict_look(verdict: str) -> dict[str, str]:
    return dict(zip(("label", "tone"), _VERDICTS[verdict], strict=True))


@register.filter
def unscored(status: str) -> str:
    return _UNSCORED[status]


@register.filter
def chip(trial: GridTrial) -> dict[str, str]:
    """What the grid shows for one result. The mark says what the colour says."""
    score = trial.score
    if trial.status in ("failed", "cancelled"):
        return {"text": "Failed to run" if trial.status == "failed" else "Cancelled", "tone": "unscored"}
    if score and score.value is not None:
        mark = "✓" if score.passed else "Veto" if score.vetoed else "✗"
        tone = "good" if score.passed else "warn" if score.value else "bad"
        return {"text": f"{mark} {points(score.value)}", "tone": tone}
    if trial.status != "completed":
        return {"text": trial.status.capitalize(), "tone": trial.status}
    if not score:
        return {"text": "No score", "tone": "unscored"}
    return {"text": _UNSCORED[score.status], "tone": "unscored"}


@register.filter
def evaluation_before(run: Run) -> Run | None:
    """The agent's previous evaluation of the same sort: of cases, or of this workflow."""
    if not run.agent:
        return None
    earlier = run.agent.runs.filter(pk__lt=run.pk, kind=run.kind, workflow_id=run.workflow_id)
    return earlier.order_by("pk").only("display_name", "created_at", "agent").last()


@register.filter
def run_of(operation: Operation) -> Run | None:
    return Run.objects.filter(operation=operation).only("pk").first()


@register.filter
def at(values: Mapping[Any, Any], key: Any) -> Any:
    return values.get(key)
