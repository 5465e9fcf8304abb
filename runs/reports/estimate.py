"""A rough forecast of a run's model calls and cost, from the size of its cases and a typical conversation."""

from dataclasses import dataclass, field
from math import ceil
from statistics import fmean

from cases.content import CaseContent
from evalplatform import jsontext
from evalplatform.llm import prices
from evalplatform.llm.caller import Usage
from evalplatform.llm.targets import Target
from evalplatform.values import Value
from judging.items import counted
from judging.rubric import ITEMS_PER_CALL
from runs.planning import RunPlan
from runs.reports.figures import CostSplit, known_sum
from runs.snapshot import Scoring, Snapshot
from tools.toolbox import Toolbox

_SAMPLED_CASES = 200
_CHARACTERS_PER_TOKEN = 4
_USER_TURNS = 5
_TOOL_CALLS_PER_TURN = 1
# In tokens.
_REPLY, _USER_MESSAGE, _TOOL_CALL, _TOOL_RESULT, _BRIEF, _VERDICT, _RATINGS = 250, 40, 50, 300, 250, 60, 250


class EstimatedCalls(Value):
    model: int
    user: int
    tools: int  # by simulated tools
    judge: int
    total: int


class Estimate(Value):
    cases: int
    results: int
    calls: EstimatedCalls
    cost: CostSplit
    cost_usd: float | None
    unpriced: list[str]  # the models that make the cost unknown
    assumptions: str
    warnings: list[str]


@dataclass
class _Party:
    calls: float = 0
    cost: float | None = 0
    unpriced: list[str] = field(default_factory=list)

    def add(self, target: Target, times: float, read: float, written: float) -> None:
        if not times:
            return
        self.calls += times
        if target.price is None:
            self.cost = None
            self.unpriced.append(target.label)
        elif self.cost is not None:
            written = min(written, target.inference_config.max_new_tokens or written)
            self.cost += times * prices.cost(target.price, Usage(round(read), round(written)))


def estimate(plan: RunPlan) -> Estimate:
    snapshot, cases = plan.snapshot, _sample(plan)
    parties = {name: _Party() for name in ("model", "user", "tools", "judge")}
    opening = fmean(_tokens(*(message.content for message in case.opening)) for case in cases)
    transcript = _add_conversations(parties, plan, opening + _tokens(snapshot.system_prompt))
    _add_judging(parties["judge"], plan.scoring, cases, plan.total, transcript)
    calls = {name: round(party.calls) for name, party in parties.items()}
    costs = {name: party.cost for name, party in parties.items()}
    total = known_sum(costs.values())
    return Estimate(
        cases=plan.case_count,
        results=plan.total,
        calls=EstimatedCalls(**calls, total=sum(calls.values())),
        cost=CostSplit(**costs, total=total),
        cost_usd=total,
        unpriced=sorted({label for party in parties.values() for label in party.unpriced}),
        assumptions=_assumptions(snapshot),
        warnings=plan.warnings,
    )


def _sample(plan: RunPlan) -> list[CaseContent]:
    """Spread evenly, because a dataset's first cases are often unlike its last."""
    if plan.cases is None:
        return plan.contents
    ids = list(plan.cases.order_by("pk").values_list("pk", flat=True))
    chosen = plan.cases.model.objects.filter(pk__in=ids[:: ceil(len(ids) / _SAMPLED_CASES)])
    return [case.content for case in chosen.only("stored_content")]


def _tokens(*texts: str) -> float:
    return sum(map(len, texts)) / _CHARACTERS_PER_TOKEN


def _shape(snapshot: Snapshot) -> tuple[int, int]:
    """User turns, and tool calls in each."""
    turns = min(snapshot.max_user_turns, _USER_TURNS) if snapshot.user_takes_turns else 1
    return turns, _TOOL_CALLS_PER_TURN if snapshot.tools or snapshot.harness else 0


def _add_conversations(parties: dict[str, _Party], plan: RunPlan, context: float) -> float:
    """Returns the tokens of a finished transcript."""
    snapshot = plan.snapshot
    turns, tool_calls = _shape(snapshot)
    definitions = _tokens(*(jsontext.dumps(tool.definition.stored()) for tool in snapshot.tools))
    simulated = Toolbox.load(snapshot.tools).priced_targets

    def agent_writes(tokens: int) -> None:
        for model in snapshot.models:
            parties["model"].add(model, plan.total / len(snapshot.models), context + definitions, tokens)

    for turn in range(1, turns + 1):
        for _ in range(tool_calls):
            agent_writes(_TOOL_CALL)
            for target in simulated:
                parties["tools"].add(target, plan.total / len(snapshot.tools), _BRIEF + _TOOL_CALL, _TOOL_RESULT)
            context += _TOOL_CALL + _TOOL_RESULT
        agent_writes(_REPLY)
        context += _REPLY
        if snapshot.user_model and snapshot.user_takes_turns and turn < snapshot.max_user_turns:
            parties["user"].add(
                snapshot.user_model, plan.total, _BRIEF + turn * (_REPLY + _USER_MESSAGE), _USER_MESSAGE
            )
            context += _USER_MESSAGE
    return context


def _add_judging(party: _Party, scoring: Scoring, cases: list[CaseContent], results: int, transcript: float) -> None:
    read = transcript + _BRIEF + _tokens(scoring.instructions)
    for evaluator in scoring.evaluators:
        party.add(evaluator.judge, results, read + _tokens(evaluator.prompt), _VERDICT)
    if not scoring.judge:
        return
    if scoring.ratings:
        party.add(scoring.judge, results, read, _RATINGS)
    for case in cases:
        if texts := [item.text for item in case.scoring_items if not item.check]:
            calls = ceil(len(texts) / ITEMS_PER_CALL)
            times = calls * results / len(cases)
            party.add(scoring.judge, times, read + _tokens(*texts) / calls, _VERDICT * len(texts) / calls)


def _assumptions(snapshot: Snapshot) -> str:
    turns, tool_calls = _shape(snapshot)
    shape = counted(turns, "turn") + (f" with {counted(tool_calls, 'tool call')} each" if tool_calls else "")
    return (
        f"A rough figure: it assumes {shape} and replies of {_REPLY} tokens. "
        "Reasoning, retries and longer conversations cost more; cached prompts cost less."
    )
