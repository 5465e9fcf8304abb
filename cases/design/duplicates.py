"""Finding cases whose task has nearly the same words as a candidate's."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import Max, Q

from cases.design.models import Candidate
from cases.models import Case
from evalplatform.words import words

ALIKE = 0.7
_SHOWN = 3


class NearDuplicate(NamedTuple):
    similarity: float
    case_id: int
    task: str


def near_duplicates(tasks: Sequence[str], cases: Iterable[tuple[int, str]]) -> list[list[NearDuplicate]]:
    """For each task, the most alike cases, by Dice's coefficient: twice the shared words over the words of both."""
    wanted = [set(words(task)) for task in tasks]
    found: list[list[NearDuplicate]] = [[] for _ in tasks]
    for case_id, task in cases:
        own = set(words(task))
        for matches, others in zip(found, wanted, strict=True):
            if (similarity := 2 * len(own & others) / (len(own) + len(others))) >= ALIKE:
                matches.append(NearDuplicate(similarity, case_id, task))
    return [heapq.nlargest(_SHOWN, matches) for matches in found]


def search_dataset(dataset_id: int, candidates: Sequence[Candidate]) -> None:
    """Compare the candidates with every case, and note the outcome on them for the caller to save."""
    cases = Case.objects.filter(dataset=dataset_id)
    last = cases.aggregate(last=Max("pk"))["last"] or 0
    found = near_duplicates([each.task for each in candidates], cases.values_list("pk", "task").iterator())
    for candidate, matches in zip(candidates, found, strict=True):
        candidate.similar_case_ids, candidate.last_compared_case_id = [match.case_id for match in matches], last


def current_duplicates(candidates: Sequence[Candidate]) -> dict[int, list[NearDuplicate]]:
    """By candidate id, including cases that were added after the search."""
    duplicates: dict[int, list[NearDuplicate]] = {}
    for dataset_id in {candidate.dataset_id for candidate in candidates}:
        group = [candidate for candidate in candidates if candidate.dataset_id == dataset_id]
        known = Q(pk__in=[pk for candidate in group for pk in candidate.similar_case_ids])
        newer = Q(pk__gt=min(candidate.last_compared_case_id for candidate in group))
        cases = Case.objects.filter(known | newer, dataset=dataset_id).values_list("pk", "task")
        found = near_duplicates([candidate.task for candidate in group], cases.iterator())
        duplicates |= {candidate.pk: matches for candidate, matches in zip(group, found, strict=True)}
    return duplicates
