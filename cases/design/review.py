"""What a curator does with a candidate. Only `accept` reaches the library."""

from django.db import transaction

from cases.design.duplicates import search_dataset
from cases.design.models import Candidate
from cases.library import add_cases
from cases.models import Case
from cases.rows import CaseRow
from evalplatform.errors import Conflict
from evalplatform.teams.access import Actor
from tools.models import Persona

_DECIDED = "This candidate has already been accepted or dropped."


def revise(actor: Actor, candidate: Candidate, row: CaseRow) -> None:
    actor.require_edit(candidate.dataset)
    if row.persona_id:
        actor.pick(Persona, row.persona_id, "personaId")
    task_changed = row.content().task != candidate.task
    candidate.row, candidate.stored_row = row, row.stored()
    if task_changed:
        search_dataset(candidate.dataset_id, [candidate])
    columns = {name: getattr(candidate, name) for name in ("stored_row", "similar_case_ids", "last_compared_case_id")}
    if not Candidate.objects.filter(pk=candidate.pk).update(**columns):
        raise Conflict(_DECIDED)


@transaction.atomic
def accept(actor: Actor, candidate: Candidate, row: CaseRow | None = None) -> Case:
    """Deleting the candidate first lets only one of two simultaneous clicks make a case."""
    if not Candidate.objects.filter(pk=candidate.pk).delete()[0]:
        raise Conflict(_DECIDED)
    return add_cases(actor, candidate.dataset, [row or candidate.row], source=candidate.conversation)[0]
