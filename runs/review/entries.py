"""A queue's items with what a reviewer needs to see of them."""

from collections.abc import Sequence
from typing import NamedTuple

from judging.items import ScoringItem
from judging.judgments import ItemVerdict
from runs.models import Result, Run
from runs.review.queues import Item, rubric_judgments


class Entry(NamedTuple):
    result: Result
    item_index: int
    item: ScoringItem
    verdict: ItemVerdict | None  # the newest judge's, if it gave one
    model: str

    @property
    def judge_passed(self) -> bool | None:
        return self.verdict.passed if self.verdict else None


def load_entries(run: Run, items: Sequence[Item]) -> list[Entry]:
    results = run.results.prefetch_related("case").in_bulk({item.result_id for item in items})
    judgments = rubric_judgments().filter(judging_pass=run.current_pass_id, result__in=list(results))
    verdicts = {judgment.result_id: judgment.judged.verdicts for judgment in judgments}
    return [
        Entry(
            results[pk],
            index,
            results[pk].case.content.scoring_items[index],
            verdicts[pk][index] if pk in verdicts else None,
            run.snapshot.models[results[pk].model_index].label,
        )
        for pk, index in items
    ]
