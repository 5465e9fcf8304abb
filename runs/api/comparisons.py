from pydantic import Field

from evalplatform.agents.api import Agents
from evalplatform.agents.models import Agent
from evalplatform.api.base import verb
from evalplatform.errors import Conflict, Refused
from evalplatform.values import Id, Value
from judging.statistics.verdicts import DEFAULT_MARGIN
from runs.api.evaluations import Evaluations
from runs.models import Baseline, Run
from runs.reports.baselines import baseline_of, pin_baseline, unpin_baseline
from runs.reports.comparison import Comparison, compare
from runs.reports.gate import Gate, fail_under
from runs.reports.metrics import metrics_of, pick_metric


class ComparisonQuery(Value):
    baseline: Id | None = Field(None, description="By default the agent's pinned baseline.")
    model: int = 0
    baseline_model: int | None = None
    trial: int | None = None
    baseline_trial: int | None = None
    metric: str | None = None
    margin: float = DEFAULT_MARGIN


@verb(Evaluations, "compare", method="GET", query=ComparisonQuery, reply=Comparison)
def compare_runs(view: Evaluations, run: Run, query: ComparisonQuery) -> Comparison:
    """The release verdict against a baseline. To compare two models of one evaluation, give its own id."""
    if query.baseline:
        baseline, default_model = view.actor.pick(Run, query.baseline, "baseline"), 0
    elif pinned := baseline_of(run):
        baseline, default_model = pinned.run, pinned.model_index
    else:
        raise Refused("Name a baseline: this evaluation has no agent with a pinned one.", "baseline")
    return compare(
        run,
        baseline,
        baseline_model=default_model if query.baseline_model is None else query.baseline_model,
        **query.model_dump(by_alias=False, exclude={"baseline", "baseline_model"}),
    )


class GateQuery(Value):
    fail_under: float | None = Field(None, ge=0, le=100)
    metric: str | None = None


@verb(Evaluations, "gate", method="GET", query=GateQuery, reply=Gate)
def gate(view: Evaluations, run: Run, query: GateQuery) -> Gate:
    """Whether every model has enough valid results and reaches `failUnder`."""
    pick_metric(metrics_of(run), query.metric)  # a wrong name is worth knowing before the run has ended
    if run.active:
        raise Conflict("This evaluation is still going. Ask again when it has ended.")
    return fail_under(run, query.fail_under, query.metric)


class BaselineChoice(Value):
    model: int = 0


class PinnedBaseline(Value):
    """Both are null when the agent has none."""

    evaluation_id: int | None
    model: int | None


def _pinned(baseline: Baseline | None) -> PinnedBaseline:
    if not baseline:
        return PinnedBaseline(evaluation_id=None, model=None)
    return PinnedBaseline(evaluation_id=baseline.run_id, model=baseline.model_index)


@verb(Evaluations, "pinBaseline", body=BaselineChoice, reply=PinnedBaseline)
def pin(view: Evaluations, run: Run, body: BaselineChoice) -> PinnedBaseline:
    """Make this the baseline that its agent's other evaluations are compared with."""
    return _pinned(pin_baseline(view.actor, run, body.model))


@verb(Agents, "baseline", method="GET", reply=PinnedBaseline)
def pinned_baseline(view: Agents, agent: Agent) -> PinnedBaseline:
    """The agent's pinned baseline."""
    return _pinned(Baseline.objects.filter(agent=agent).first())


@verb(Agents, "unpinBaseline", reply=PinnedBaseline)
def unpin(view: Agents, agent: Agent) -> PinnedBaseline:
    """Stop comparing the agent's evaluations with a baseline."""
    unpin_baseline(view.actor, agent)
    return _pinned(None)
