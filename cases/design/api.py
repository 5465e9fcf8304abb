from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from cases.api.cases import CaseReply, Cases
from cases.api.datasets import Datasets
from cases.design import review
from cases.design.duplicates import current_duplicates
from cases.design.models import Candidate
from cases.design.proposing import DesignRequest, start_design
from cases.models import Dataset
from cases.rows import CaseRow
from evalplatform.api.base import Paging, Resource, verb
from evalplatform.operations.api import OperationReply, present_operation
from evalplatform.values import Id, JsonObject, Value
from judging.items import ScoringItem


class NearDuplicateReply(Value):
    case_id: int
    task: str
    similarity: float


class CandidateReply(Value):
    id: int
    conversation_id: int
    task: str
    scoring_items: list[ScoringItem]
    persona: str
    tags: list[str]
    near_duplicates: list[NearDuplicateReply]


class CandidateQuery(Paging):
    conversation_id: Id | None = None


class Candidates(Resource):
    """Cases proposed from a conversation and not yet in the dataset. PATCH edits one, and DELETE drops it."""

    path = "datasets/{dataset}/candidates"
    collection = "candidates"
    model = Candidate
    body = CaseRow
    reply = CandidateReply
    list_query = CandidateQuery
    offers = ("list", "retrieve", "update", "destroy")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        conversation_id = self.query and self.query.conversation_id
        return queryset.filter(conversation=conversation_id) if conversation_id else queryset

    def present(self, obj: Candidate) -> CandidateReply:
        return next(self.present_page([obj]))

    def present_page(self, objects: Sequence[Candidate]) -> Iterator[CandidateReply]:
        duplicates = current_duplicates(objects)
        for candidate in objects:
            yield CandidateReply(
                id=candidate.pk,
                conversation_id=candidate.conversation_id,
                task=candidate.task,
                scoring_items=candidate.row.scoring_items,
                persona=candidate.row.content().persona,
                tags=candidate.row.tags,
                near_duplicates=[NearDuplicateReply(**match._asdict()) for match in duplicates[candidate.pk]],
            )

    def current_body(self, obj: Candidate) -> dict[str, Any]:
        return obj.stored_row

    def merge(self, current: JsonObject, changes: JsonObject) -> JsonObject:
        replaced = {"task", "messages"} if changes.keys() & {"task", "messages"} else set()
        return {field: value for field, value in current.items() if field not in replaced} | changes

    def save(self, obj: Candidate, body: CaseRow) -> None:
        review.revise(self.actor, obj, body)


@verb(Datasets, "designCases", body=DesignRequest, reply=OperationReply)
def design_cases(view: Datasets, dataset: Dataset, body: DesignRequest) -> OperationReply:
    """Have a model propose cases from a conversation. The operation's result has `candidateIds`."""
    return present_operation(start_design(view.actor, dataset, body))


@verb(Candidates, "accept", reply=CaseReply)
def accept(view: Candidates, candidate: Candidate) -> CaseReply:
    """Add the candidate to the dataset, as a case that links to its conversation."""
    return Cases().present(review.accept(view.actor, candidate))
