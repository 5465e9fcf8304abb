from collections.abc import Iterator, Sequence
from typing import Any

from django_filters import CharFilter, FilterSet
from pydantic import Field

from cases import library, tagging
from cases.models import Case, batches
from cases.rows import PERSONA_KEY, CaseRow, TagName
from evalplatform import limits
from evalplatform.api.base import Resource, verb
from evalplatform.errors import Refused
from evalplatform.llm.transcripts import write_messages
from evalplatform.values import Id, JsonObject, Value
from judging.items import ScoringItem


class CaseReply(Value):
    id: int
    dataset_id: int
    task: str
    messages: list[JsonObject]
    scoring_items: list[ScoringItem]
    tags: list[str]
    persona: str
    persona_id: int | None
    metadata: JsonObject
    tools: list[Any] | None
    source_conversation_id: int | None


class CaseSelection(Value):
    case_ids: list[Id] = Field(min_length=1, max_length=limits.CASES_PER_DATASET)


class CaseTagChange(CaseSelection):
    add: list[TagName] = Field(default_factory=list, max_length=limits.TAGS_PER_CASE)
    remove: list[TagName] = Field(default_factory=list, max_length=limits.TAGS_PER_CASE)


class CaseCountReply(Value):
    case_count: int


class CaseFilters(FilterSet):
    tag = CharFilter("tags__name")
    search = CharFilter(method=lambda cases, name, text: library.search(cases, text))


class Cases(Resource):
    """A task or opening messages, with the items that score the conversation."""

    path = "datasets/{dataset}/cases"
    collection = "cases"
    model = Case
    body = CaseRow
    reply = CaseReply
    filterset = CaseFilters

    def present(self, obj: Case) -> CaseReply:
        return next(self.present_page([obj]))

    def present_page(self, objects: Sequence[Case]) -> Iterator[CaseReply]:
        tags = tagging.tags_by_case([case.pk for case in objects])
        for case in objects:
            yield CaseReply(
                id=case.pk,
                dataset_id=case.dataset_id,
                task=case.content.task,
                messages=write_messages(case.content.messages),
                scoring_items=case.content.scoring_items,
                tags=list(tags[case.pk]),
                persona=case.content.persona,
                persona_id=case.shared_persona_id,
                metadata=case.content.metadata,
                tools=case.exported_tools,
                source_conversation_id=case.source_id,
            )

    def merge(self, current: JsonObject, changes: JsonObject) -> JsonObject:
        """A change also takes the place of the other way to say the same thing."""
        replaced = {"task"}
        if "task" in changes:
            replaced.add("messages")
        if "sharedPersona" in changes:
            replaced.add("personaId")
        if isinstance(changes.get("metadata"), dict) and current["persona"] == current["metadata"].get(PERSONA_KEY):
            replaced |= {"persona"} if PERSONA_KEY in changes["metadata"] else set()
        return {field: value for field, value in current.items() if field not in replaced} | changes

    def save(self, obj: Case, body: CaseRow) -> None:
        library.save_case(self.actor, obj, body)

    def selection(self, body: CaseSelection) -> list[int]:
        ids = list(dict.fromkeys(body.case_ids))
        for batch in batches(ids):
            if missing := set(batch) - set(self.rows().filter(pk__in=batch).values_list("pk", flat=True)):
                raise Refused(f"This dataset has no case with id {min(missing)}.", "caseIds")
        return ids


@verb(Cases, "tag", detail=False, body=CaseTagChange, reply=CaseCountReply)
def tag(view: Cases, body: CaseTagChange) -> CaseCountReply:
    """Add tags to several cases, or remove tags from them."""
    ids = view.selection(body)
    library.tag_cases(view.actor, ids, add=body.add, remove=body.remove)
    return CaseCountReply(case_count=len(ids))


@verb(Cases, "delete", detail=False, body=CaseSelection, reply=CaseCountReply)
def delete(view: Cases, body: CaseSelection) -> CaseCountReply:
    """Delete several cases. Runs keep their own copies."""
    return CaseCountReply(case_count=library.delete_cases(view.actor, view.selection(body)))
