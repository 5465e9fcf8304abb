"""The settings under which a draft and production are both run, frozen once so that nothing else differs."""

from collections.abc import Sequence

from pydantic import Field

from cases.models import Dataset
from evalplatform import limits
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.models import Agent, AgentVersion
from evalplatform.errors import Refused
from evalplatform.llm.targets import ModelSpec
from evalplatform.teams.access import Actor
from evalplatform.values import Id, JsonObject, Name, Value
from judging.models import Evaluator
from runs.evolution.evidence import why_not_from
from runs.evolution.pool import PoolCase, case_pool
from runs.evolution.seen import Origin
from runs.models import Run
from runs.planning import RunPlan, Selection, plan_run
from runs.reports.metrics import shown_pass
from runs.request import JudgeChoice, RunRequest
from runs.snapshot import RATINGS, RUBRIC, Scoring, Snapshot, evaluator_scorer

MOST_CASES = 1_000


class BenchChoice(Value):
    """What is left out is taken from the evaluation."""

    evaluation_id: Id | None = Field(
        None, description="Whose settings to use. By default the evidence's evaluation, else the agent's newest."
    )
    tested_model: ModelSpec | None = None
    judge: JudgeChoice | None = None
    user_model: ModelSpec | None = None
    dataset_id: Id | None = Field(None, description="Where the cases come from. By default the evaluation's datasets.")
    trials: int | None = Field(None, ge=1, le=limits.TRIALS_PER_RUN)
    metric: Name | None = Field(None, description="By default the one that the evidence failed, else the first.")
    budget_usd: float | None = Field(None, gt=0, description="For all of its model calls together.")


class Entrant(Value):
    """A configuration, ready to run."""

    name: str
    version_id: int | None
    config: AgentConfig
    snapshot: Snapshot

    def reworded(self, name: str, config: AgentConfig) -> Entrant:
        """`config` differs from this one's in its texts alone."""
        own = {tool.id: tool for tool in config.tools}
        tools = [
            own.get(tool.id, tool).model_copy(update={"implementation": tool.implementation})
            for tool in self.snapshot.tools
        ]
        snapshot = self.snapshot.model_copy(update={"system_prompt": config.system_prompt, "tools": tools})
        return Entrant(name=name, version_id=None, config=config, snapshot=snapshot)


class Bench(Value):
    production: Entrant
    scoring: Scoring
    metric: str
    parallel_runs: int
    budget_usd: float | None
    warnings: list[str]


def source_run(agent: Agent, origin: Origin) -> Run | None:
    """The evaluation whose settings are the default. A recording has none to offer."""
    runs = agent.runs.filter(kind=Run.Kind.EVALUATION).order_by("-pk")
    return runs.filter(pk=origin.run_id or 0).first() or runs.filter(workflow_id=None).first() or runs.first()


def default_request(actor: Actor, source: Run | None, origin: Origin) -> JsonObject:
    """The settings of `source` for one tested model, with the judge of its newest pass."""
    if not source:
        return {}
    scoring, models = shown_pass(source).scoring, source.snapshot.models
    evaluators = actor.visible(Evaluator).filter(pk__in=[each.id for each in scoring.evaluators]).order_by("pk")
    kept = ("agenticInferenceConfig", "trials", "parallelRuns", "timeoutSeconds")
    judge = scoring.judge and JudgeChoice(
        **dict(scoring.judge.spec), instructions=scoring.instructions, ratings=scoring.ratings
    )
    return {
        **{name: value for name, value in source.stored_request.items() if name in kept},
        "models": [models[origin.model if origin.run_id == source.pk else 0].spec],
        "judge": judge,
        "evaluators": [{"evaluatorId": evaluator.pk} for evaluator in evaluators],
    }


class Setup:
    """Resolves a BenchChoice. Every reason to refuse one is raised here, before any work starts."""

    def __init__(self, actor: Actor, agent: Agent, choice: BenchChoice, origin: Origin) -> None:
        assert agent.production
        self.actor, self.agent, self.production, self.choice, self.origin = (
            actor,
            agent,
            agent.production,
            choice,
            origin,
        )
        self.source = self._source()
        self.request = self._request()
        dataset = actor.pick(Dataset, choice.dataset_id, "datasetId") if choice.dataset_id else None
        self.pool = [case for case in case_pool(agent, self.source, dataset) if case.fits(agent.config)]

    def bench(self, cases: Sequence[PoolCase]) -> Bench:
        if not cases:
            raise Refused("There is no case to run. Add cases to the agent, or choose a dataset.", "datasetId")
        plan = self._plan(self.production, cases)
        return Bench(
            production=self.entrant(self.production, cases, plan),
            scoring=plan.scoring,
            metric=self._metric(plan),
            parallel_runs=plan.parallel_runs,
            budget_usd=self.choice.budget_usd,
            warnings=plan.warnings,
        )

    def entrant(self, version: AgentVersion, cases: Sequence[PoolCase], plan: RunPlan | None = None) -> Entrant:
        snapshot = (plan or self._plan(version, cases)).snapshot
        # The evaluation's choice of implementations must not bring back a tool that the draft removed.
        removed = {tool.id for tool in self.production.config.tools} - {tool.id for tool in version.config.tools}
        tools = [tool for tool in snapshot.tools if tool.id not in removed]
        harness = self.source.snapshot.harness if self.source else None  # it has the token, which no request keeps
        snapshot = snapshot.model_copy(update={"tools": tools, "harness": harness})
        return Entrant(name=str(version), version_id=version.pk, config=version.config, snapshot=snapshot)

    def _source(self) -> Run | None:
        if not self.choice.evaluation_id:
            return source_run(self.agent, self.origin)
        run = self.actor.pick(Run, self.choice.evaluation_id, "evaluationId")
        recorded = "it is a recording" if run.kind == Run.Kind.IMPORTED else None
        if reason := why_not_from(run, self.agent) or recorded:
            raise Refused(f"“{run}” cannot supply the settings: {reason}.", "evaluationId")
        return run

    def _request(self) -> RunRequest:
        choice = self.choice
        settings = default_request(self.actor, self.source, self.origin)
        if not (settings or choice.tested_model):
            raise Refused(
                "The agent has no evaluation to take settings from, so choose a model to test.", "testedModel"
            )
        chosen = {"models": choice.tested_model and [choice.tested_model], "trials": choice.trials}
        settings |= {name: value for name, value in chosen.items() if value}
        if choice.judge:  # naming only a model keeps the evaluation's instructions and ratings
            given = {name: getattr(choice.judge, name) for name in choice.judge.model_fields_set | {"inference_config"}}
            settings["judge"] = (settings.get("judge") or choice.judge).model_copy(update=given)
        request = RunRequest.parse(settings | {"agentId": self.agent.pk, "budgetUsd": choice.budget_usd})
        if choice.user_model:
            request.agentic_inference_config.user_model_spec = choice.user_model
        return request

    def _plan(self, version: AgentVersion, cases: Sequence[PoolCase]) -> RunPlan:
        selection = Selection.of("", [case.content for case in cases], [])
        try:
            return plan_run(self.actor, self.request, draft=version, kind=Run.Kind.DRAFT_CHECK, selection=selection)
        except Refused as refusal:
            field = refusal.problems[0].field
            ours = {"models.0": "testedModel", "agenticInferenceConfig.userModelSpec": "userModel"}.get(field, field)
            raise type(refusal)(str(refusal), ours) from None

    def _metric(self, plan: RunPlan) -> str:
        keys = plan.scoring.scorers(has_items=bool(plan.selection.with_items))
        if not (wanted := self.choice.metric):
            return self.origin.metric if self.origin.metric in keys else keys[0]
        names = {each.display_name: evaluator_scorer(each) for each in plan.scoring.evaluators}
        if (key := wanted if wanted in keys else names.get(wanted)) is None:
            offered = [*(key for key in keys if key in (RUBRIC, RATINGS)), *names]
            raise Refused(f"These settings have no metric “{wanted}”. They have: {', '.join(offered)}.", "metric")
        return key


def scorable(cases: Sequence[PoolCase], bench: Bench) -> list[PoolCase]:
    return [case for case in cases if case.frozen.item_count or bench.metric != RUBRIC]
