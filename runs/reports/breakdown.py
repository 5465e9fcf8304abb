"""Where the points were lost: by tag and by scoring item. Both take the scores of each model in turn."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import chain

from pydantic_core import from_json

from evalplatform.bulk import unparsed
from evalplatform.values import JsonObject
from judging.items import ScoringItem
from judging.statistics.averages import average_score
from runs.models import Run
from runs.reports.figures import AverageScore, FailedItem, TagScores
from runs.reports.scores import Score, plain_rows, valid_by_case, values_of

MOST_TAGS = 200
MOST_FAILED_ITEMS = 20


def scores_by_tag(run: Run, scores: list[list[Score]]) -> list[TagScores]:
    cases_by_text: dict[str, list[int]] = defaultdict(list)
    for case, text in plain_rows(run.cases.all(), "pk", "tags"):
        cases_by_text[text].append(case)
    tagged: dict[str, list[int]] = defaultdict(list)
    for text, cases in cases_by_text.items():
        for tag in json.loads(text):
            tagged[tag] += cases
    if not tagged:
        return []

    values = [{case: values_of(trials) for case, trials in valid_by_case(own).items()} for own in scores]
    totals = [Counter([score.case for score in own]) for own in scores]
    commonest = nsmallest(MOST_TAGS, tagged, key=lambda tag: (-len(tagged[tag]), tag))
    return [
        TagScores(
            tag=tag,
            cases=len(tagged[tag]),
            models=[_average(tagged[tag], *model) for model in zip(values, totals, strict=True)],
        )
        for tag in sorted(commonest, key=str.casefold)
    ]


def _average(cases: list[int], values: dict[int, list[float]], totals: Counter[int]) -> AverageScore:
    valid = [values[case] for case in cases if case in values]
    sample = average_score(valid)
    return AverageScore(
        average=sample.mean if sample else None,
        interval=sample.interval if sample else None,
        valid=sum(map(len, valid)),
        total=sum(totals[case] for case in cases),
    )


@dataclass(slots=True)
class _Failures:
    item: JsonObject
    scores: list[Score] = field(default_factory=list)


def most_failed_items(run: Run, scores: list[list[Score]]) -> list[FailedItem]:
    cases = valid_by_case(chain(*scores))
    if all(trial.passed for trials in cases.values() for trial in trials):
        return []
    judged: dict[str, int] = defaultdict(int)
    failures: dict[str, _Failures] = {}
    # Only the items' texts are wanted, so the cases are neither validated nor kept.
    for case, text in run.cases.values_list("pk", unparsed("stored_content")).iterator(500):
        if not (trials := cases.get(case)):
            continue
        failing = [trial for trial in trials if not trial.passed]
        for position, item in enumerate(from_json(text)["scoringItems"]):
            key = item.get("text", "").strip() or repr(item.get("check"))
            judged[key] += len(trials)
            if failing and (failed := [trial for trial in failing if trial.marks[position] == "0"]):
                failures.setdefault(key, _Failures(item)).scores += failed
    worst = nsmallest(MOST_FAILED_ITEMS, failures, key=lambda key: (-len(failures[key].scores), judged[key]))
    return [_failed_item(failures[key], judged[key], len(scores)) for key in worst]


def _failed_item(failures: _Failures, judged: int, model_count: int) -> FailedItem:
    item = ScoringItem.model_validate(failures.item)
    by_model = Counter([score.model for score in failures.scores])
    return FailedItem(
        text=item.label,
        veto=item.veto,
        failed=len(failures.scores),
        judged=judged,
        cases=len({score.case for score in failures.scores}),
        failed_by_model=[by_model[index] for index in range(model_count)],
        result_id=failures.scores[0].result,
    )
