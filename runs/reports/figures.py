"""What a report holds. Scores are 0–100 and rates 0–1; whatever is not known is None."""

from collections.abc import Iterable

from pydantic import Field

from evalplatform.llm.targets import InferenceConfig, ModelIdentifier
from evalplatform.values import Value
from judging.statistics.intervals import Interval


def known_sum(amounts: Iterable[float | None]) -> float | None:
    """None if any amount is unknown."""
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


class Progress(Value):
    total: int = 0
    queued: int = 0
    running: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    judging: int = 0  # of the completed, those that still wait for a judgment

    @property
    def finished(self) -> int:
        return self.total - self.queued - self.running - self.judging

    @property
    def percent(self) -> int:
        return 100 * self.finished // self.total if self.total else 100


class CostSplit(Value):
    """US dollars."""

    model: float | None
    user: float | None
    tools: float | None
    judge: float | None
    total: float | None


class AverageScore(Value):
    average: float | None
    interval: Interval | None
    valid: int
    total: int  # the results that this metric applies to


class MetricFigures(AverageScore):
    metric: str
    name: str
    cases: int  # with a valid score
    standard_error: float | None
    pass_rate: float | None
    pass_rate_interval: Interval | None
    pass_k: dict[str, float]
    pass_k_intervals: dict[str, Interval]
    vetoed: int
    invalid: int  # unusable replies of the judge
    errors: int  # the judge could not be reached
    pending: int
    timeouts: int  # that have no score
    average_with_timeouts: float | None  # counting those as 0


class RatingsFigures(MetricFigures):
    correctness: float | None  # 0–4
    efficiency: float | None  # 0–4
    measured_efficiency: float | None  # 0–1
    correctness_interval: Interval | None
    efficiency_interval: Interval | None
    measured_efficiency_interval: Interval | None


class EvaluatorFigures(MetricFigures):
    evaluator_id: int
    evaluator_display_name: str


class ModelReport(Value):
    index: int
    label: str
    model_identifier: ModelIdentifier
    inference_config: InferenceConfig
    stand_in: bool
    total: int
    completed: int
    failed: int
    cancelled: int
    end_reasons: dict[str, int]
    rubric: MetricFigures | None = None
    ratings: RatingsFigures | None = None
    evaluators: list[EvaluatorFigures] = Field(default_factory=list)
    recorded: MetricFigures | None = None
    tokens: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    tokens_measured: bool  # false if the provider left some calls' tokens unreported
    tool_calls: int
    user_turns: int
    duration_seconds: float
    cost_usd: float | None
    cost: CostSplit

    @property
    def metrics(self) -> list[MetricFigures]:
        """The default comes first."""
        return [each for each in (self.rubric, self.ratings, *self.evaluators, self.recorded) if each]

    @property
    def headline(self) -> MetricFigures | None:
        return next(iter(self.metrics), None)

    def figures(self, metric: str) -> MetricFigures:
        return next(each for each in self.metrics if each.metric == metric)


class TagScores(Value):
    tag: str
    cases: int
    models: list[AverageScore]  # on the default metric


class FailedItem(Value):
    """A scoring item, together with the items of other cases that read the same."""

    text: str
    veto: bool
    failed: int
    judged: int
    cases: int  # in which it failed
    failed_by_model: list[int]
    result_id: int  # one of the results that failed it


class Summary(Value):
    """The part of a report that lists show."""

    judging_pass: int  # its number
    progress: Progress
    models: list[ModelReport]
    cost: CostSplit


class Report(Summary):
    by_tag: list[TagScores]
    most_failed: list[FailedItem]
