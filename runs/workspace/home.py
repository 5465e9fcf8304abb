"""What the home page shows of a project."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import Window
from django.db.models.functions import RowNumber
from django.urls import reverse

from cases.models import Case
from evalplatform.admin.site import AdminRequest
from evalplatform.agents.models import Agent, Workflow
from evalplatform.llm.models import LanguageModel
from evalplatform.operations.models import Status
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject
from runs.admin.charts import score_history
from runs.admin.lists import for_listing, with_summaries
from runs.models import Run
from runs.reports.summary import summaries

_RECENT_RUNS = 8
_RUNS_PER_CHART = 12


class Step(NamedTuple):
    title: str
    text: str
    button: str
    url: str  # empty if this user cannot take the step yet
    done: bool


class History(NamedTuple):
    title: str
    url: str
    element_id: str
    chart: JsonObject


def home_context(request: AdminRequest, context: dict[str, Any]) -> dict[str, Any]:
    return context | _overview(request.actor)


def _overview(actor: Actor) -> dict[str, Any]:
    runs = for_listing(actor.visible(Run).exclude(kind=Run.Kind.DRAFT_CHECK))
    if recent := with_summaries(runs.order_by("-pk")[:_RECENT_RUNS]):
        return {"recent": recent, "histories": _histories(actor)}
    steps = _first_steps(actor)
    return {"steps": steps, "next_step": next(step for step in steps if not step.done)}


def _histories(actor: Actor) -> list[History]:
    """One for each agent's cases and one for each workflow, the last evaluated first."""
    # A stopped run's average is of only some of its cases.
    ended = actor.visible(Run).filter(agent__isnull=False, status=Status.COMPLETED).exclude(kind=Run.Kind.DRAFT_CHECK)
    aged = ended.annotate(age=Window(RowNumber(), partition_by=["agent", "workflow_id"], order_by="-pk"))
    runs = list(for_listing(aged.filter(age__lte=_RUNS_PER_CHART)).order_by("-pk"))
    workflows = actor.visible(Workflow).in_bulk({run.workflow_id for run in runs})
    by_subject: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        assert run.agent
        if not run.workflow_id:
            by_subject[str(run.agent), f"{run.agent.page_url('evaluations')}?whose=all"].insert(0, run)
        elif workflow := workflows.get(run.workflow_id):
            by_subject[f"{run.agent}: {workflow}", workflow.page_url("evaluations")].insert(0, run)
    found = summaries(runs)
    histories = [History(*key, f"history-{own[0].pk}", score_history(own, found)) for key, own in by_subject.items()]
    return [history for history in histories if history.chart["series"]]


def _first_steps(actor: Actor) -> list[Step]:
    agent = actor.editable(Agent).order_by("-pk").first()
    case = actor.visible(Case).only("dataset").order_by("-pk").first()
    return [
        Step(
            "Connect a provider",
            "Give the address and key of a model API, and list the models that you want to use.",
            "Add a provider",
            reverse("admin:llm_provider_add") if actor.is_admin else "",
            actor.visible(LanguageModel).filter(provider__stand_in=False).exists(),
        ),
        Step(
            "Describe your agent",
            "Its system prompt, and any tools that it may call.",
            "Add an agent",
            reverse("admin:agents_agent_add") if actor.is_editor else "",
            actor.visible(Agent).exists(),
        ),
        Step(
            "Write a case",
            "A task for the agent, and the scoring items that a good answer must meet.",
            "Add a case",
            agent.page_url("cases") if agent else "",
            case is not None,
        ),
        Step(
            "Run your first evaluation",
            "Choose the models and a judge, and read the scores as they come in.",
            "Configure and run",
            f"{reverse('admin:runs_run_add')}?dataset={case.dataset_id}" if case and actor.is_editor else "",
            False,
        ),
    ]
