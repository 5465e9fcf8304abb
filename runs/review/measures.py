"""Measuring a run's judges against the random sample of people's verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evalplatform.bulk import id_list
from evalplatform.llm.targets import Target
from judging.agreement import Tally
from runs.models import JudgingPass, Run
from runs.review.queues import reviews_of, rubric_judgments


class Measured(NamedTuple):
    pass_number: int
    judge: Target
    tally: Tally


def measure_judges(run: Run, passes: Sequence[JudgingPass] | None = None) -> list[Measured]:
    """One for each pass that has a judge, newest first. The sample holds no code checks."""
    passes = passes or list(run.passes.order_by("-number"))
    sample = defaultdict(list)
    for result, index, passed in reviews_of(run).filter(sampled=True).values_list("result", "item_index", "passed"):
        sample[result].append((index, passed))
    pairs: defaultdict[int, list[tuple[bool, bool]]] = defaultdict(list)
    if sample:
        judgments = rubric_judgments().filter(judging_pass__in=passes, result__in=id_list(list(sample)))
        for pass_id, result, judged in judgments.values_list("judging_pass", "result", "stored_judged"):
            pairs[pass_id] += [(judged["verdicts"][index]["passed"], passed) for index, passed in sample[result]]
    return [
        Measured(each.number, each.scoring.judge, Tally.of(pairs[each.pk])) for each in passes if each.scoring.judge
    ]
