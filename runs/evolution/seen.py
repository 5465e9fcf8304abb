"""What the proposing model has seen, and so what may not be called held out."""

from collections.abc import Iterable

from pydantic import Field

from cases.models import Case
from evalplatform.agents.models import AgentVersion
from evalplatform.values import Value
from runs.evolution.pool import PoolCase, distinct, library_cases
from runs.models import Proposal


class Origin(Value):
    """The evaluation, tested model and metric that most of the evidence came from."""

    run_id: int | None = None
    model: int = 0
    metric: str | None = None


class Seen(Value):
    cases: list[PoolCase] = Field(default_factory=list)  # as they were run, so that editing them later changes nothing
    conversation_ids: list[int] = Field(default_factory=list)
    run_ids: list[int] = Field(default_factory=list)
    wording: str = ""  # of all the evidence that was sent
    chose_it: list[str] = Field(default_factory=list)  # fingerprints of the cases that picked this draft among others

    def __or__(self, other: Seen) -> Seen:
        return Seen(
            cases=distinct([*self.cases, *other.cases]),
            conversation_ids=sorted({*self.conversation_ids, *other.conversation_ids}),
            run_ids=sorted({*self.run_ids, *other.run_ids}),
            wording=self.wording + other.wording,
            chose_it=sorted({*self.chose_it, *other.chose_it}),
        )

    def evidence_cases(self) -> list[PoolCase]:
        """Feedback's cases are those that were designed from its conversation."""
        return distinct([*self.cases, *library_cases(Case.objects.filter(source__in=self.conversation_ids))])


def origin_and_seen(version: AgentVersion) -> tuple[Origin, Seen]:
    """Both are empty for a version that a person wrote."""
    if not (proposal := Proposal.objects.filter(version=version).first()):
        return Origin(), Seen()
    return Origin.model_validate(proposal.stored_origin), Seen.model_validate(proposal.stored_seen)


def unseen(cases: Iterable[PoolCase], known: list[PoolCase], wording: str) -> list[PoolCase]:
    """Without the `known` cases, their edited forms, their duplicates and any case whose task occurs in `wording`."""
    fingerprints = {case.fingerprint for case in known}
    library_ids = {case.frozen.case_id for case in known} - {None}
    tasks = {case.wording for case in known}
    return [
        case
        for case in cases
        if case.fingerprint not in fingerprints
        and case.frozen.case_id not in library_ids
        and case.wording not in tasks
        and case.wording not in wording
    ]
