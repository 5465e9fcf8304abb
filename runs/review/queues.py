"""Which of a run's model-judged items a person should look at next."""

import hashlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import accumulate, chain, islice
from typing import Literal, NamedTuple

from django.db.models import F, Max, Min, QuerySet
from pydantic_core import from_json

from evalplatform.bulk import collector_paused, id_list
from runs.models import Judgment, Result, ResultStatus, Review, Run, RunCase
from runs.reports.scores import plain_rows
from runs.snapshot import RUBRIC

Doubt = Literal["judges", "trials"]

_GROUPS_AT_ONCE = 500
_FIRST_CASES_SEARCHED = 500


class Item(NamedTuple):
    result_id: int
    item_index: int


def _judged_indexes(cases: QuerySet[RunCase]) -> dict[int, list[int]]:
    # Plain JSON, because validating every case would take seconds on a large run.
    return {
        pk: [index for index, item in enumerate(from_json(content).get("scoringItems", ())) if not item.get("check")]
        for pk, content in plain_rows(cases, "pk", "stored_content")
    }


class _Population:
    """Every model-judged item of a run, which is fixed when the run starts."""

    @collector_paused()
    def __init__(self, run_id: int) -> None:
        self.judged_in_case = _judged_indexes(RunCase.objects.filter(run=run_id))
        self.results = plain_rows(Result.objects.filter(run=run_id).order_by("pk"), "pk", "case")
        self.starts = [0, *accumulate(len(self.judged_in_case[case]) for _, case in self.results)]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, position: int) -> Item:
        row = bisect_right(self.starts, position) - 1
        result_id, case = self.results[row]
        return Item(result_id, self.judged_in_case[case][position - self.starts[row]])


@lru_cache(maxsize=2)
def _population(run_id: int, created_at: datetime) -> _Population:
    """The time is part of the key because a restored database can reuse an id."""
    return _Population(run_id)


def _shuffled(size: int, seed: str) -> Iterator[int]:
    """Fisher–Yates, one draw at a time. It hashes because `random` promises no stable integers across versions."""
    moved: dict[int, int] = {}
    for drawn in range(size):
        digest = hashlib.blake2b(f"{seed} {drawn}".encode(), digest_size=16).digest()
        pick = drawn + int.from_bytes(digest) % (size - drawn)
        yield moved.get(pick, pick)
        moved[pick] = moved.pop(drawn, drawn)


def sample_is_open(run: Run) -> bool:
    """A sample drawn while conversations are still being played would favour the quick ones."""
    return not (run.active and run.results.filter(status__in=[ResultStatus.QUEUED, ResultStatus.RUNNING]).exists())


def _sample_order(run: Run) -> Iterator[Item]:
    """It depends on nothing that a reviewer or a judge can change."""
    if not sample_is_open(run):
        return
    population = _population(run.pk, run.created_at)
    left_out = set(run.results.exclude(status=ResultStatus.COMPLETED).values_list("pk", flat=True))
    if len(left_out) < len(population.results):
        for position in _shuffled(len(population), f"{run.pk} {run.created_at.timestamp()}"):
            if (item := population[position]).result_id not in left_out:
                yield item


def reviews_of(run: Run) -> QuerySet[Review]:
    return Review.objects.filter(result__run=run)


def _reviewed(run: Run) -> dict[Item, int]:
    return {Item(result, index): pk for result, index, pk in reviews_of(run).values_list("result", "item_index", "pk")}


def next_in_sample(run: Run, count: int) -> list[Item]:
    reviewed = _reviewed(run)
    return list(islice((item for item in _sample_order(run) if item not in reviewed), count))


def extend_sample(run: Run) -> None:
    """Count the reviews up to the first gap in the random order, so that nobody can pick or skip what is measured."""
    reviewed, reached = _reviewed(run), []
    for item in _sample_order(run):
        if item not in reviewed:
            break
        reached.append(reviewed[item])
    if reached:
        Review.objects.filter(pk__in=id_list(reached), sampled=False).update(sampled=True)


def rubric_judgments() -> QuerySet[Judgment]:
    return Judgment.objects.filter(scorer=RUBRIC, status="valid")


def next_doubtful(run: Run, count: int) -> dict[Item, Doubt]:
    """Unreviewed items on which judging passes disagree, then those on which a model's trials of a case do."""
    reviewed, found = _reviewed(run), dict[Item, Doubt]()
    passes = list(run.passes.values_list("pk", flat=True))
    searches: list[tuple[Doubt, list[int], list[str]]] = [("judges", passes, ["result"])] if len(passes) > 1 else []
    if run.current_pass_id and run.snapshot.trials > 1:
        searches.append(("trials", [run.current_pass_id], ["result__case", "result__model_index"]))
    for doubt, within, group in searches:
        judgments = rubric_judgments().filter(judging_pass__in=within)
        for item in chain.from_iterable(_disagreements(part, group) for part in _in_growing_parts(run, judgments)):
            if item not in reviewed:
                found.setdefault(item, doubt)
            if len(found) == count:
                return found
    return found


def _in_growing_parts(run: Run, judgments: QuerySet[Judgment]) -> Iterator[QuerySet[Judgment]]:
    """By case. The first cases of a large run usually hold a page of doubts, and then the rest is never searched."""
    ids, size = run.cases.values_list("pk", flat=True), _FIRST_CASES_SEARCHED
    start = ids.order_by("pk").first()
    while start is not None:
        following = ids.filter(pk__gte=start).order_by("pk")[size : size + 1].first()
        cases = ids.filter(pk__gte=start, pk__lt=following) if following else ids.filter(pk__gte=start)
        yield judgments.filter(result__in=Result.objects.filter(case__in=cases))
        start, size = following, 8 * size


def _disagreements(judgments: QuerySet[Judgment], group: list[str]) -> Iterator[Item]:
    """The items whose marks differ among the judgments that share the `group` columns."""
    spread = judgments.values(*group).alias(low=Min("marks"), high=Max("marks")).annotate(first=Min("result"))
    keys = sorted(set(spread.exclude(low=F("high")).values_list(group[0], flat=True)))
    for start in range(0, len(keys), _GROUPS_AT_ONCE):
        rows = judgments.filter(**{f"{group[0]}__in": keys[start : start + _GROUPS_AT_ONCE]}).order_by("result")
        groups = defaultdict(list)
        for case, result, marks, *key in rows.values_list(F("result__case"), F("result"), "marks", *group):
            groups[case, *key].append((result, marks))
        judged_in_case = _judged_indexes(RunCase.objects.filter(pk__in={case for case, *_ in groups}))
        for (case, *_), members in groups.items():
            for index in judged_in_case[case]:
                if len({marks[index] for _, marks in members}) > 1:
                    yield from (Item(result, index) for result, _ in members)
