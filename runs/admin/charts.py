"""A report's figures in the shape that charts.js draws."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.utils import dateformat, timezone

from evalplatform.values import JsonObject
from judging.ratings import TOP_RATING
from judging.statistics.intervals import Interval
from runs.models import Run
from runs.reports.figures import ModelReport, RatingsFigures, Summary


def model_points(models: Sequence[ModelReport], metric: str) -> list[JsonObject]:
    """Empty until some model has a score."""
    points = [_model_point(model, metric) for model in models]
    return points if any(point["score"] is not None for point in points) else []


def _model_point(model: ModelReport, metric: str) -> JsonObject:
    figures, ratings = model.figures(metric), model.ratings
    return {
        "label": model.label,
        "score": figures.average,
        "interval": figures.interval,
        **_percent("passRate", figures.pass_rate, figures.pass_rate_interval, 1),
        "tokens": model.tokens if model.tokens_measured else None,
        "calls": model.tool_calls,
        "seconds": model.duration_seconds,
        **(_rating_bars(ratings) if ratings else {}),
    }


def _rating_bars(ratings: RatingsFigures) -> JsonObject:
    return {
        **_percent("correctness", ratings.correctness, ratings.correctness_interval, TOP_RATING),
        **_percent("efficiency", ratings.efficiency, ratings.efficiency_interval, TOP_RATING),
        **_percent("measured", ratings.measured_efficiency, ratings.measured_efficiency_interval, 1),
    }


def _percent(name: str, value: float | None, interval: Interval | None, best: float) -> JsonObject:
    return {
        name: None if value is None else 100 * value / best,
        f"{name}Interval": interval and [100 * end / best for end in interval],
    }


def score_history(runs: Sequence[Run], summaries: Mapping[int, Summary]) -> JsonObject:
    """A line for each model and metric, through `runs` in their order."""
    lines: dict[str, list[JsonObject]] = defaultdict(list)
    for position, run in enumerate(runs):
        for model in summaries[run.pk].models:
            if (score := model.headline) and score.average is not None:
                point = {"x": position, "y": score.average, "interval": score.interval}
                lines[f"{model.label} · {score.name}"].append(point)
    return {
        "runs": [
            {
                "name": run.display_name,
                "date": dateformat.format(timezone.localtime(run.created_at), "M j, H:i"),
                "url": run.get_absolute_url(),
            }
            for run in runs
        ],
        "series": [{"label": label, "points": points} for label, points in lines.items()],
    }
