from django.db.models import QuerySet
from pydantic import Field

from evalplatform.agents.api.agents import Agents
from evalplatform.agents.api.versions import Drafts
from evalplatform.agents.models import Agent, AgentVersion
from evalplatform.api.base import Paging, Resource, verb
from evalplatform.llm.targets import ModelSpec
from evalplatform.operations.api import OperationReply, present_operation
from evalplatform.values import Id, Value
from runs.api.evaluations import Evaluations
from runs.evolution.checking import CheckRequest, start_check
from runs.evolution.improving import ImproveRequest, start_improving
from runs.evolution.modes import FailureModes, failure_modes, start_grouping
from runs.evolution.proposing import EvolveRequest, start_evolving
from runs.evolution.rounds import ImprovementReply, present_improvement
from runs.evolution.verdicts import CheckReply, Standing, for_reading, present_check, standing_of
from runs.models import DraftCheck, Improvement, Run


@verb(Agents, "evolve", body=EvolveRequest, reply=OperationReply)
def evolve(view: Agents, agent: Agent, body: EvolveRequest) -> OperationReply:
    """Have a model write a draft from results that did not pass, or from feedback. The result has `draftId`."""
    return present_operation(start_evolving(view.actor, agent, body))


@verb(Agents, "improve", body=ImproveRequest, reply=OperationReply)
def improve(view: Agents, agent: Agent, body: ImproveRequest) -> OperationReply:
    """Propose and validate candidates in rounds. The result has `improvementId`, and `draftId` if one was better."""
    return present_operation(start_improving(view.actor, agent, body))


@verb(Drafts, "check", body=CheckRequest, reply=OperationReply)
def check(view: Drafts, draft: AgentVersion, body: CheckRequest) -> OperationReply:
    """Run the draft and production on the evidence cases and on held-out cases. The result has `checkId`."""
    return present_operation(start_check(view.actor, draft, body))


@verb(Drafts, "standing", method="GET", reply=Standing)
def standing(view: Drafts, draft: AgentVersion) -> Standing:
    """What to know before publishing: who wrote the draft, which cases it quotes, and its newest check."""
    return standing_of(draft)


class GroupingRequest(Value):
    model: ModelSpec | None = Field(None, description="By default the evaluation's judge.")


@verb(Evaluations, "generateFailureModes", body=GroupingRequest, reply=OperationReply)
def generate_failure_modes(view: Evaluations, run: Run, body: GroupingRequest) -> OperationReply:
    """Have a model group the results that did not pass."""
    return present_operation(start_grouping(view.actor, run, body.model))


@verb(Evaluations, "failureModes", method="GET", reply=FailureModes)
def read_failure_modes(view: Evaluations, run: Run) -> FailureModes:
    """The newest grouping of the results that did not pass."""
    return failure_modes(run)


class CheckQuery(Paging):
    draft_id: Id | None = None


class Checks(Resource):
    """Drafts against production, with a verdict for the evidence cases and one for the held-out cases."""

    path = "agents/{agent}/checks"
    collection = "checks"
    model = DraftCheck
    reply = CheckReply
    list_query = CheckQuery
    offers = ("list", "retrieve")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return for_reading(
            queryset.filter(draft=self.query.draft_id) if self.query and self.query.draft_id else queryset
        )

    def present(self, obj: DraftCheck) -> CheckReply:
        return present_check(obj)


class Improvements(Resource):
    """Automatic improvements, round by round."""

    path = "agents/{agent}/improvements"
    collection = "improvements"
    model = Improvement
    reply = ImprovementReply
    offers = ("list", "retrieve")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.select_related("operation").defer("stored_plan")

    def present(self, obj: Improvement) -> ImprovementReply:
        return present_improvement(obj)
