"""Every page and API route that can be read, with the largest rows of a generated project."""

import re
import time
from typing import NamedTuple

from django.core.cache import cache
from django.db import connection

from evalplatform.teams.models import Owned
from runs.models import Result, Run
from tests.security.routes import admin_routes, api_routes

_FILES = ("download", "export", "template")
_RUN_PAGE = "/admin/runs/run/{run}/change/"
_EVALUATION = "/v1/projects/{project}/evaluations/{run}"
_FILTERS = ["outcome=not_passed", "outcome=vetoed", "outcome=failed", "outcome=invalid", "tag=support", "tag=topic-7"]
_WITH_QUERIES = [
    *(f"{_RUN_PAGE}?{query}" for query in [*_FILTERS, "page=700", "metric=ratings"]),
    *(f"{_EVALUATION}/dataitems?{query}" for query in [*_FILTERS, "view=basic", "caseId={case}"]),
    f"{_EVALUATION}:compare?metric=ratings",
    "/admin/runs/run/{run}/compare/?metric=ratings",
    "/admin/runs/result/{result}/change/?outcome=invalid",
    "/admin/runs/result/{result}/change/?tag=topic-7",
    "/admin/runs/run/add/?dataset={dataset}",
    "/admin/cases/case/?q=refund+parcel",
    "/admin/cases/case/?p=150",
]


class Timing(NamedTuple):
    outcome: int  # what the call returned
    seconds: float
    cpu_seconds: float
    queries: int


def paths(owner):
    """By a label that is the same in every project. A run's routes come once for each of its two states."""
    runs = {name: owner.actor.visible(Run).get(display_name=name) for name in ("Finished", "In progress")}
    found = {}
    for state, run in runs.items():
        result = run.results.order_by("pk")[run.total // 2]
        for route in [*admin_routes(), *api_routes()]:
            if _is_read(route) and (path := _path(route, owner, {Run: run, Result: result})):
                found.setdefault(
                    path, _label(route.pattern, state if "/runs/" in path or "/evaluations/" in path else "")
                )
        dataset = run.agent.datasets.earliest("pk")
        ids = {"run": run.pk, "result": result.pk, "case": result.case.case_id, "dataset": dataset.pk}
        for pattern in _WITH_QUERIES:
            path = pattern.format(project=owner.project.slug, **ids)
            found.setdefault(path, _label(pattern, state if re.search("{run}|{result}", pattern) else ""))
    return {label: path for path, label in found.items()}


def _is_read(route):
    takes_get = "get" in route.view.actions if hasattr(route.view, "actions") else True
    return takes_get and "logout" not in route.pattern and not any(word in route.pattern for word in _FILES)


def _path(route, owner, chosen):
    """The first row of a model is the largest, or has the most rows under it."""
    path = route.pattern.replace("<slug:project>", owner.project.slug)
    for name in re.findall(r"<\w+:(\w+)>", path):
        model = route.model
        if model and name not in ("id", "object_id"):
            model = next((field.related_model for field in model._meta.fields if field.name == name), None)
        if not (model and issubclass(model, Owned)):
            return None
        rows = owner.actor.visible(model).order_by("pk")
        if "/drafts" in path and hasattr(model, "number"):
            rows = rows.filter(number=None)
        if not (row := chosen.get(model) or rows.first()):
            return None
        path = re.sub(rf"<\w+:{name}>", str(row.pk), path)
    return path


def _label(pattern, state):
    short = re.sub(r"<[\w:]+>|{\w+}", "N", pattern).replace("/v1/projects/N", "API ")
    return f"{short} ({state.lower()})" if state and "N" in short else short


def timed(call):
    queries = []

    def count(execute, *arguments):
        queries.append(None)
        return execute(*arguments)

    started, cpu_started = time.perf_counter(), time.process_time()
    with connection.execute_wrapper(count):
        outcome = call()
    return Timing(outcome, time.perf_counter() - started, time.process_time() - cpu_started, len(queries))


def visit(owner, path, *, cold=True):
    """A cold visit finds nothing in this process's cache, as after a restart."""
    if cold:
        cache.clear()
    client = owner.client if path.startswith("/admin/") else owner.api.client
    return timed(lambda: client.get(path).status_code)
