"""Turns a run request into what the run will freeze. Every reason to refuse a run is here, and nothing is stored."""

from dataclasses import dataclass, field

from django.db.models import Count, Q, QuerySet

from cases.content import CaseContent
from cases.models import Case, Dataset
from evalplatform import limits
from evalplatform.agents.config import AgentConfig, FrozenTool
from evalplatform.agents.models import Agent, AgentVersion, Workflow
from evalplatform.agents.workflows import workflow_task
from evalplatform.bulk import id_list
from evalplatform.errors import Refused
from evalplatform.llm.catalog import dropped_settings, resolve
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Role
from judging.models import Evaluator
from runs.models import Run
from runs.request import DEFAULT_PARALLEL_RUNS, AgenticConfig, RunRequest
from runs.snapshot import Scoring, Snapshot
from tools.harness import FrozenHarness
from tools.models import ToolImplementation
from tools.toolbox import Toolbox

IMPLEMENTATIONS = "agenticInferenceConfig.toolImplementations"
USER_MODEL = "agenticInferenceConfig.userModelSpec"
SHARED_SERVICES = "Parallel runs can change the same files and services, which can affect each other's results."


@dataclass
class Selection:
    """The cases of a run: rows of the library, or contents that are not in it, such as a workflow's task."""

    cases: QuerySet[Case] | None
    contents: list[CaseContent]
    name: str
    count: int
    with_items: int = 0
    with_judged_items: int = 0
    tags: list[list[str]] = field(default_factory=list)  # of the contents

    @classmethod
    def of(cls, name: str, contents: list[CaseContent], tags: list[list[str]]) -> Selection:
        with_items = sum(bool(content.scoring_items) for content in contents)
        judged = sum(any(not item.check for item in content.scoring_items) for content in contents)
        return cls(None, contents, name, len(contents), with_items, judged, tags)


@dataclass
class RunPlan:
    request: RunRequest
    kind: Run.Kind
    agent: Agent | None
    version: AgentVersion | None
    selection: Selection
    snapshot: Snapshot
    scoring: Scoring
    parallel_runs: int
    warnings: list[str]

    @property
    def cases(self) -> QuerySet[Case] | None:
        return self.selection.cases

    @property
    def contents(self) -> list[CaseContent]:
        return self.selection.contents

    @property
    def case_count(self) -> int:
        return self.selection.count

    @property
    def total(self) -> int:
        return self.case_count * len(self.snapshot.models) * self.snapshot.trials


def plan_run(
    actor: Actor,
    request: RunRequest,
    *,
    draft: AgentVersion | None = None,
    kind: Run.Kind = Run.Kind.EVALUATION,
    selection: Selection | None = None,
    system_prompt: str | None = None,
) -> RunPlan:
    """The command line passes `selection` and `system_prompt` for what it read from files."""
    assert draft is None or not draft.is_draft or kind == Run.Kind.DRAFT_CHECK
    actor.require(Role.EDITOR)
    agent = _agent(actor, request)
    version = draft or (agent.production if agent else None)
    config = version.config if version else AgentConfig(system_prompt=system_prompt or "")
    selection = selection or _selection(actor, request, config)
    snapshot = _snapshot(actor, request, config)
    scoring = choose_scoring(actor, request, selection)
    parallel_runs = request.parallel_runs or (1 if snapshot.is_live else DEFAULT_PARALLEL_RUNS)
    plan = RunPlan(request, kind, agent, version, selection, snapshot, scoring, parallel_runs, [])
    if plan.total > limits.RESULTS_PER_RUN:
        raise Refused(
            f"A run may have at most {limits.RESULTS_PER_RUN:,} results; these cases, models and trials make "
            f"{plan.total:,}.",
            "trials",
        )
    if request.budget_usd is not None:
        require_prices([*playing_models(snapshot), *scoring.judges])
    plan.warnings = _warnings(plan)
    return plan


def playing_models(snapshot: Snapshot) -> list[Target]:
    """Every model that a conversation may call."""
    return [*snapshot.models, *filter(None, [snapshot.user_model]), *Toolbox.load(snapshot.tools).priced_targets]


def require_prices(targets: list[Target]) -> None:
    if unpriced := next((target for target in targets if target.price is None), None):
        raise Refused(
            f"A budget needs every model's price, and that of {unpriced.label} is unknown. "
            "Enter it on the provider's page.",
            "budgetUsd",
        )


def _agent(actor: Actor, request: RunRequest) -> Agent | None:
    agent = actor.pick(Agent, request.agent_id, "agentId") if request.agent_id else None
    if request.workflow:
        owner = actor.pick(Workflow, request.workflow.workflow_id, "workflow.workflowId").agent
        if agent and agent != owner:
            raise Refused("This workflow belongs to another agent.", "workflow.workflowId")
        agent = owner
    if agent:
        actor.require_edit(agent)
    return agent


def _selection(actor: Actor, request: RunRequest, config: AgentConfig) -> Selection:
    if sum(source is not None for source in (request.dataset, request.case_ids, request.workflow)) > 1:
        raise Refused("Give only one of dataset, caseIds and workflow.", "dataset")
    if choice := request.workflow:
        workflow = next((workflow for workflow in config.workflows if workflow.id == choice.workflow_id), None)
        if not workflow:
            raise Refused("This workflow is not in the agent's production version.", "workflow.workflowId")
        task = Message(role="user", content=workflow_task(workflow, choice.inputs))
        return Selection.of(workflow.display_name, [CaseContent(messages=[task])], [[]])
    wanted = set(request.case_ids or [])
    if request.dataset:
        dataset = actor.pick(Dataset, request.dataset.dataset_id, "dataset.datasetId")
        cases, name = dataset.cases.all(), dataset.display_name
    else:
        cases = actor.visible(Case).filter(pk__in=id_list(wanted))
        name = f"{len(wanted):,} case{'s' * (len(wanted) != 1)}"
    counts = cases.aggregate(
        count=Count("pk"),
        with_items=Count("pk", filter=Q(item_count__gt=0)),
        with_judged_items=Count("pk", filter=Q(judged_item_count__gt=0)),
    )
    if counts["count"] < len(wanted):
        missing = min(wanted - set(cases.values_list("pk", flat=True)))
        raise Refused(f"This project has no case with id {missing}.", "caseIds")
    if not counts["count"]:
        raise Refused("A run needs at least one case.", "dataset" if request.dataset else "caseIds")
    return Selection(cases, [], name, **counts)


def _snapshot(actor: Actor, request: RunRequest, config: AgentConfig) -> Snapshot:
    if not 1 <= len(request.models) <= limits.MODELS_PER_RUN:
        raise Refused(f"A run needs 1 to {limits.MODELS_PER_RUN} models.", "models")
    agentic = request.agentic_inference_config
    models = [resolve(actor, spec, f"models.{index}") for index, spec in enumerate(request.models)]
    tools = _tools(actor, agentic, config)
    for index, model in enumerate(models):
        if tools and not model.supports_tools:
            raise Refused(f"{model.label} cannot call tools, and this run has some.", f"models.{index}")
    user_model = resolve(actor, agentic.user_model_spec, USER_MODEL) if agentic.user_model_spec else None
    if user_model and not user_model.can_play_user:
        raise Refused(f"{user_model.label} cannot play the user.", USER_MODEL)
    for tool in tools:
        if tool.implementation and tool.implementation.kind == "interactive" and not user_model:
            raise Refused(
                f"The simulated user answers calls to {tool.definition.name}, so the run needs a user model.",
                USER_MODEL,
            )
    return Snapshot(
        system_prompt=config.system_prompt,
        models=models,
        tools=tools,
        harness=FrozenHarness(url=agentic.harness.url) if agentic.harness else None,
        user_model=user_model,
        user_takes_turns=bool(user_model and (tools or agentic.harness or agentic.simulate_user_without_tools)),
        max_user_turns=agentic.max_user_turns,
        max_steps=agentic.max_steps,
        trials=request.trials,
        timeout_seconds=request.timeout_seconds,
    )


def _tools(actor: Actor, agentic: AgenticConfig, config: AgentConfig) -> list[FrozenTool]:
    ids = [choice.tool_implementation_id for choice in agentic.tool_implementations]
    chosen = [implementation.freeze() for implementation in actor.pick_all(ToolImplementation, ids, IMPLEMENTATIONS)]
    if agentic.harness:
        return []
    tools = {tool.id: tool for tool in config.tools}
    for position, tool in enumerate(chosen):
        if any(earlier.id == tool.id for earlier in chosen[:position]):
            raise Refused(f"Choose one implementation of {tool.definition.name}, not two.", IMPLEMENTATIONS)
        # The agent's version keeps its own wording of a tool; only who answers it changes.
        tools[tool.id] = tools.get(tool.id, tool).model_copy(update={"implementation": tool.implementation})
    names = [tool.definition.name for tool in tools.values()]
    for tool in tools.values():
        name = tool.definition.name
        if not tool.implementation:
            raise Refused(f"The agent's tool {name} has no implementation. Choose or create one.", IMPLEMENTATIONS)
        if names.count(name) > 1:
            raise Refused(f"Two of this run's tools are named {name}.", IMPLEMENTATIONS)
    return list(tools.values())


def choose_scoring(actor: Actor, request: RunRequest, selection: Selection) -> Scoring:
    ids = list(dict.fromkeys(choice.evaluator_id for choice in request.evaluators))
    evaluators = [evaluator.freeze(actor) for evaluator in actor.pick_all(Evaluator, ids, "evaluators")]
    choice = request.judge
    ratings = bool(request.workflow or (choice and choice.ratings))
    if not (selection.with_items or ratings or evaluators):
        raise Refused(
            "There is nothing to score with. Add scoring items to the cases, choose an evaluator or turn on ratings.",
            "evaluators",
        )
    if not choice:
        if ratings or selection.with_judged_items:
            raise Refused(f"Choose a judge: {'ratings' if ratings else 'these scoring items'} need one.", "judge")
        return Scoring(evaluators=evaluators)
    judge = resolve(actor, choice.model, "judge")
    return Scoring(judge=judge, instructions=choice.instructions, ratings=ratings, evaluators=evaluators)


def _warnings(plan: RunPlan) -> list[str]:
    snapshot, scoring = plan.snapshot, plan.scoring
    targets = [*snapshot.models, *filter(None, [snapshot.user_model]), *scoring.judges]
    warnings = list(dict.fromkeys(warning for target in targets for warning in dropped_settings(target)))
    if snapshot.user_model and not snapshot.user_takes_turns:
        warnings.append(
            "Without tools or a harness the simulated user takes no turns, so each case gets one reply. "
            "Set simulateUserWithoutTools to change that."
        )
    if snapshot.harness and plan.request.agentic_inference_config.tool_implementations:
        warnings.append("A harness runs its own tools, so the chosen tool implementations are not used.")
    if snapshot.is_live and plan.parallel_runs > 1:
        warnings.append(SHARED_SERVICES)
    unscored = plan.case_count - plan.selection.with_items
    if unscored and not (scoring.ratings or scoring.evaluators):
        warnings.append(f"{unscored:,} of the cases have no scoring items, so they get no score.")
    return warnings
