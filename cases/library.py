"""Adding, changing and deleting cases and datasets."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from django.db import transaction
from django.db.models import QuerySet

from cases import tagging
from cases.models import Case, Dataset, batches
from cases.rows import CaseRow
from evalplatform import limits
from evalplatform.agents.models import Agent, Conversation
from evalplatform.bulk import collector_paused
from evalplatform.errors import Conflict, Refused
from evalplatform.fields import storable
from evalplatform.teams.access import Actor
from tools.models import Persona

TOO_MANY_CASES = f"A dataset may hold at most {limits.CASES_PER_DATASET:,} cases."
_SEARCH_WORDS = 20


def dataset_of(agent: Agent) -> Dataset:
    """The dataset that was made with the agent."""
    return agent.datasets.earliest("pk")


@transaction.atomic
def create_dataset(actor: Actor, display_name: str, rows: Sequence[CaseRow]) -> Dataset:
    dataset = Dataset.objects.create(project=actor.project, display_name=display_name)
    actor.audit("created", dataset)
    add_cases(actor, dataset, rows)
    return dataset


def delete_dataset(dataset: Dataset) -> None:
    if dataset.is_agents_own:
        raise Conflict("An agent keeps its own dataset. Delete its cases, or the agent, instead.")
    dataset.delete()


@collector_paused()
@transaction.atomic
def add_cases(
    actor: Actor, dataset: Dataset, rows: Sequence[CaseRow], *, source: Conversation | None = None
) -> list[Case]:
    """Store all of the rows or none."""
    actor.require_edit(dataset)
    _require_room(dataset, len(rows))
    cases = [Case(dataset_id=dataset.pk, source_id=source.pk if source else None) for _ in rows]
    _fill(actor, cases, rows)
    Case.objects.bulk_create(cases, batch_size=2000)
    tagging.tag_new_cases(actor, {case.pk: row.tags for case, row in zip(cases, rows, strict=True)})
    if cases:
        actor.audit("added cases to", dataset, f"{len(cases):,} added")
    return cases


@transaction.atomic
def save_case(actor: Actor, case: Case, row: CaseRow) -> None:
    """Give one case, new or stored, the row's content and tags."""
    actor.require_edit(case.dataset)
    if not case.pk:
        _require_room(case.dataset, 1)
    _fill(actor, [case], [row])
    case.save()
    case.tags.clear()
    tagging.tag_new_cases(actor, {case.pk: row.tags})


def row_of(case: Case) -> CaseRow:
    tags = list(tagging.tags_by_case([case.pk])[case.pk])
    return CaseRow(**dict(case.content), tags=tags, persona_id=case.shared_persona_id, tools=case.exported_tools)


def search(cases: QuerySet[Case], text: str) -> QuerySet[Case]:
    """The cases that hold every word, in any letter case."""
    for word in storable(text).casefold().split()[:_SEARCH_WORDS]:
        cases = cases.filter(search_text__contains=word)
    return cases


def selected(actor: Actor, ids: Sequence[int]) -> Iterator[QuerySet[Case]]:
    """The cases to change, in batches. Those deleted since they were selected are left out."""
    for batch in batches(ids):
        cases = actor.visible(Case).filter(pk__in=batch)
        tagging.require_edit_of_all(actor, cases)
        yield cases


@transaction.atomic
def delete_cases(actor: Actor, ids: Sequence[int]) -> int:
    deleted = 0
    for cases in selected(actor, ids):
        tagging.audit_by_dataset(actor, "deleted cases from", cases)
        deleted += cases.only("pk").delete()[1].get(Case._meta.label, 0)
    return deleted


@transaction.atomic
def tag_cases(actor: Actor, ids: Sequence[int], *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
    for cases in selected(actor, ids):
        tagging.retag(actor, cases, add=add, remove=remove)


def _require_room(dataset: Dataset, added: int) -> None:
    # The lock makes two imports at once count one after the other.
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    if dataset.cases.count() + added > limits.CASES_PER_DATASET:
        raise Refused(TOO_MANY_CASES, "cases")


def shared_persona_of(actor: Actor) -> Callable[[CaseRow], Persona | None]:
    """Finds the persona that a row names, looking each one up once."""
    by_id = cache(partial(actor.pick, Persona, field="personaId"))
    by_name = cache(partial(_persona_named, actor))

    def persona_of(row: CaseRow) -> Persona | None:
        if shared := row.shared_persona:
            return by_name(shared.display_name, shared.description)
        return by_id(row.persona_id) if row.persona_id else None

    return persona_of


def _fill(actor: Actor, cases: Sequence[Case], rows: Sequence[CaseRow]) -> None:
    persona_of = shared_persona_of(actor)
    for case, row in zip(cases, rows, strict=True):
        case.set_content(row.content())
        case.exported_tools = row.tools
        case.shared_persona_id = persona.pk if (persona := persona_of(row)) else None


def _persona_named(actor: Actor, name: str, description: str | None) -> Persona:
    for persona in actor.visible(Persona).filter(display_name=name).order_by("pk"):
        if description is None or persona.description == storable(description):
            return persona
    if description is None:
        raise Refused(f"This project has no persona named “{name}”.", "sharedPersona")
    persona = Persona.objects.create(project=actor.project, display_name=name, description=description)
    actor.audit("created", persona)
    return persona
