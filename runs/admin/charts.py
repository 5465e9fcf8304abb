"""A report's figures in the shape that charts.js draws."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.utils import dateformat, timezone

from evalplatform.values import JsonObject
from judging.ratings import TOP_RATING
from runs.models import Run
from runs.reports.figures import ModelReport, Summary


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
        "passRate": _percent(figures.pass_rate, 1),
        "passRateInterval": figures.pass_rate_interval and [100 * rate for rate in figures.pass_rate_interval],
        "tokens": model.tokens if model.tokens_measured else None,
        "calls": model.tool_calls,
        "seconds": model.duration_seconds,
        "correctness": ratings and _percent(ratings.correctness, TOP_RATING),
        "efficiency": ratings and _percent(ratings.efficiency, TOP_RATING),
        "measured": ratings and _percent(ratings.measured_efficiency, 1),
    }


def _percent(value: float | None, best: float) -> float | None:
    return None if value is None else 100 * value / best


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
