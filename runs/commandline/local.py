"""A run that this process stores and plays, with no server."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from django.db import transaction

from cases.content import CaseContent
from cases.files import read_cases
from cases.library import shared_persona_of
from evalplatform.errors import Refused
from evalplatform.llm import catalog
from evalplatform.llm.presets import PRESETS
from evalplatform.llm.targets import ModelSpec, Target
from evalplatform.operations.lane import run_event_loop
from evalplatform.stopping import catching_stop_signals
from evalplatform.teams.access import Actor, operator
from evalplatform.teams.members import new_project
from evalplatform.teams.models import Project
from evalplatform.values import JsonObject
from runs import control
from runs.commandline.definitions import defined_in_passing
from runs.commandline.options import RunOptions, read_text
from runs.engine.lane import LocalLane
from runs.models import Run
from runs.planning import Selection, plan_run
from runs.reports.baselines import baseline_of
from runs.reports.comparison import Comparison, compare
from runs.reports.evaluation import Evaluation, evaluation
from runs.reports.export import every_item
from runs.reports.figures import Progress
from runs.reports.filters import Outcome, filter_results
from runs.reports.gate import Gate, fail_under
from runs.reports.items import DataItem, data_items
from runs.reports.metrics import shown_pass
from runs.reports.progress import progress
from runs.request import RunRequest
from runs.start import store_plan

_PREFIXES = {PRESETS[prefix].model_type: prefix for prefix in ("openai", "anthropic", "gemini")}
_PROGRESS_SECONDS = 0.25


class LocalRun:
    def __init__(self, actor: Actor, run: Run, keys: dict[int, str]) -> None:
        self.actor, self.run, self.keys = actor, run, keys
        self.address = ""

    @classmethod
    def start(cls, options: RunOptions, check: Callable[[LocalRun], object]) -> LocalRun:
        """Stores nothing if the run, or `check` of it, is refused."""
        body = options.request(identify)
        models = _OwnModels(options, _first_model_type(body))
        token = catalog.own_models.set(models)
        try:
            with transaction.atomic():
                project = Project.objects.filter(slug=options.project).first()
                actor = operator(project or new_project(options.project, options.project))
                started = cls(actor, _store(actor, options, body), models.keys)
                check(started)
                return started
        finally:
            catalog.own_models.reset(token)

    def play(self, show: Callable[[Progress], None] | None) -> None:
        """Until it ends. Ctrl-C or SIGTERM stops it, and keeps what it has."""
        with catching_stop_signals() as stopping:
            run_event_loop(self._play(show, stopping))
            control.stop_run(self.actor, self.run)

    def evaluation(self, pk: int | None = None) -> Evaluation:
        return evaluation(self.actor.pick(Run, pk, "baseline") if pk else self.run)

    def gate(self, score: float | None, metric: str | None) -> Gate:
        return fail_under(self.run, score, metric)

    def compare(self, baseline: int | None, baseline_model: int | None, **choices: Any) -> Comparison:
        if baseline:
            return compare(self.run, self.actor.pick(Run, baseline), baseline_model=baseline_model or 0, **choices)
        if not (pinned := baseline_of(self.run)):
            raise Refused("--baseline pinned needs an --agent that has a pinned baseline.")
        return compare(self.run, pinned.run, baseline_model=pinned.model_index, **choices)

    def items(self) -> Iterator[DataItem]:
        return every_item(self.run, shown_pass(self.run), self.run.results.all())

    def first_item(self, outcome: Outcome) -> DataItem | None:
        judging_pass = shown_pass(self.run)
        results = filter_results(self.run.results.order_by("pk"), judging_pass, outcome=outcome)
        return next(iter(data_items(self.run, list(results[:1]), judging_pass, conversations=False)), None)

    async def _play(self, show: Callable[[Progress], None] | None, stopping: Callable[[], bool]) -> None:
        lane = LocalLane(self.run, self.keys)
        playing = asyncio.create_task(lane.run(stopping, until_idle=True))
        while show and not (await asyncio.wait([playing], timeout=_PROGRESS_SECONDS))[0]:
            if lane.tasks:
                show(await lane.db(progress, self.run))
        await playing


class _OwnModels:
    """Models that are reached with keys from the environment, which are never stored."""

    def __init__(self, options: RunOptions, type_at_base_url: str | None) -> None:
        self.options, self.type_at_base_url = options, type_at_base_url
        self.keys: dict[int, str] = {}

    def __call__(self, spec: ModelSpec, field: str) -> Target | None:
        options, name = self.options, spec.model_identifier
        if not (prefix := _PREFIXES.get(name.model_type)):
            return None
        # One vendor's key must not follow --base-url to the server of another.
        at_base_url = name.model_type == self.type_at_base_url
        base_url = (options.judge_base_url if field == "judge" else None) or (options.base_url if at_base_url else None)
        target, keys = catalog.command_line_target(f"{prefix}/{name.model_name}", base_url)
        self.keys |= keys
        return target.model_copy(update={"inference_config": spec.inference_config})


def identify(name: str) -> JsonObject:
    """PREFIX is a vendor, or the name of one of the project's providers."""
    prefix, _, model_name = name.partition("/")
    if not (prefix and model_name):
        raise Refused(f"Name the model as openai/NAME, anthropic/NAME or gemini/NAME, not “{name}”.")
    model_type = next((model_type for model_type, known in _PREFIXES.items() if known == prefix), prefix)
    return {"modelType": model_type, "modelName": model_name}


def _first_model_type(request: JsonObject) -> str | None:
    match request:
        case {"models": [{"modelIdentifier": {"modelType": name}}, *_]} | {"modelIdentifier": {"modelType": name}}:
            return name
    return None


def _store(actor: Actor, options: RunOptions, request: JsonObject) -> Run:
    selection = _read_selection(actor, options.file) if options.file else None
    system_prompt = read_text(options.system_prompt) if options.system_prompt else None
    folder = options.config.parent if options.config else Path()
    with defined_in_passing(actor, request, folder) as body:
        plan = plan_run(actor, RunRequest.parse(body), selection=selection, system_prompt=system_prompt)
        return store_plan(actor, plan, local=True)


def _read_selection(actor: Actor, path: Path) -> Selection:
    try:
        with path.open("rb") as file:
            rows = read_cases(file, path.name)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    persona_of = shared_persona_of(actor)
    contents: list[CaseContent] = []
    for row in rows:
        persona = persona_of(row)
        contents.append(row.content().with_shared_persona(persona.description) if persona else row.content())
    return Selection.of(path.name, contents, [row.tags for row in rows])
