"""Which results and feedback may serve as evidence, and which of them a model is shown."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import QuerySet
from pydantic import Field

from evalplatform.agents.models import Agent, Feedback
from evalplatform.bulk import id_list
from evalplatform.errors import Conflict, Refused
from evalplatform.teams.access import Actor
from evalplatform.values import Id, Value
from runs.models import Result, ResultStatus, Run, Work
from runs.reports.filters import Outcome, filter_results
from runs.reports.metrics import shown_pass

MOST_NAMED = 10_000
MOST_SHOWN = 20
_CONSIDERED = 2_000


class EvidenceChoice(Value):
    result_ids: list[Id] = Field(default_factory=list, max_length=MOST_NAMED)
    feedback_ids: list[Id] = Field(default_factory=list, max_length=MOST_NAMED)
    evaluation_id: Id | None = Field(None, description="Adds every result of this evaluation that did not pass.")
    model_index: int | None = Field(None, ge=0, lt=100, description="With evaluationId: only this tested model's.")


class Evidence(Value):
    """What will be shown, out of `total` pieces."""

    result_ids: list[int] = Field(default_factory=list)
    feedback_ids: list[int] = Field(default_factory=list)
    total: int = 0

    @property
    def size(self) -> int:
        return len(self.result_ids) + len(self.feedback_ids)


def not_passed(run: Run, model: int | None = None) -> QuerySet[Result]:
    return filter_results(run.results.all(), shown_pass(run), outcome=Outcome.NOT_PASSED, model=model)


def choose_evidence(actor: Actor, agent: Agent, choice: EvidenceChoice) -> Evidence:
    results = _named_results(actor, agent, choice.result_ids)
    if choice.evaluation_id:
        run = actor.pick(Run, choice.evaluation_id, "evaluationId")
        if reason := why_not_from(run, agent):
            raise Refused(f"“{run}” cannot be evidence: {reason}.", "evaluationId")
        if run.active:
            raise Conflict(f"“{run}” is still going. Wait for it to end, or choose single results.", "evaluationId")
        if not (failures := not_passed(run, choice.model_index)).exists():
            raise Refused(f"“{run}” has no result that was judged not to pass.", "evaluationId")
        results |= failures
    elif choice.model_index is not None:
        raise Refused("modelIndex needs an evaluationId.", "modelIndex")
    evidence = sample(results, _named_feedback(actor, agent, choice.feedback_ids))
    if not evidence.total:
        raise Refused("Choose at least one result that did not pass, or one piece of feedback.", "resultIds")
    return evidence


def sample(results: QuerySet[Result], feedback_ids: Sequence[int] = (), most: int = MOST_SHOWN) -> Evidence:
    """A result of every case comes before a second of any, and the cases are taken by hash, not by position."""
    rows = results.order_by("case__fingerprint", "pk").values_list("pk", "case__fingerprint")[:_CONSIDERED]
    taken: Counter[str] = Counter()
    turn = {}
    for pk, case in rows:
        turn[pk] = taken[case]
        taken[case] += 1
    feedback = sorted(feedback_ids)[-max(most // 2, most - len(turn)) :]
    chosen = sorted(turn, key=turn.__getitem__)[: most - len(feedback)]
    return Evidence(result_ids=sorted(chosen), feedback_ids=feedback, total=results.count() + len(feedback_ids))


def why_not_from(run: Run, agent: Agent | None) -> str | None:
    if not (agent and run.agent_id):
        return "it was run without an agent"
    if run.agent_id != agent.pk:
        return "it belongs to another agent"
    if run.kind == Run.Kind.DRAFT_CHECK:
        return "a draft check is not an evaluation of the agent"
    return None


def why_not_feedback(feedback: Feedback) -> str | None:
    if feedback.positive and not feedback.comment.strip():
        return "a thumbs up without a comment names nothing to change"
    return None


def _named_results(actor: Actor, agent: Agent, ids: Sequence[int]) -> QuerySet[Result]:
    named = actor.pick_all(Result, ids, "resultIds")
    chosen = Result.objects.filter(pk__in=id_list(ids))
    for run in Run.objects.filter(pk__in=chosen.values("run")).select_related("current_pass").order_by("pk"):
        usable = set(not_passed(run).filter(pk__in=id_list(ids)).values_list("pk", flat=True))
        foreign = why_not_from(run, agent)
        for result in named:
            if result.run_id == run.pk and (foreign or result.pk not in usable):
                reason = foreign or _why_not_failure(run, result)
                raise Refused(f"Result {result.pk} cannot be evidence: {reason}.", "resultIds")
    return chosen


def _why_not_failure(run: Run, result: Result) -> str:
    statuses = set(result.judgments.filter(judging_pass=shown_pass(run)).values_list("status", flat=True))
    if result.status == ResultStatus.FAILED:
        return "it failed to run, so it was never judged"
    if result.status == ResultStatus.CANCELLED:
        return "it was cancelled, so it was never judged"
    if result.work != Work.DONE:
        return "it has not been judged yet"
    if statuses - {"valid"}:
        return "its judgment is invalid" if "invalid" in statuses else "its judge could not be reached"
    return "it passed" if statuses else "it was not judged"


def _named_feedback(actor: Actor, agent: Agent, ids: Sequence[int]) -> list[int]:
    own = set(Feedback.objects.filter(pk__in=id_list(ids), conversation__agent=agent).values_list("pk", flat=True))
    for feedback in actor.pick_all(Feedback, ids, "feedbackIds"):
        if reason := why_not_feedback(feedback) if feedback.pk in own else "it is about another agent":
            raise Refused(f"Feedback {feedback.pk} cannot be evidence: {reason}.", "feedbackIds")
    return list(own)
