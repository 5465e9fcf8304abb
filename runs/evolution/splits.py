"""Dividing cases into those that teach, those that choose and those that judge the choice."""

from collections import defaultdict
from collections.abc import Sequence

from evalplatform.errors import Refused
from evalplatform.values import Value
from runs.evolution.pool import PoolCase
from runs.evolution.seen import unseen

FEWEST_TASKS = 5  # in each split; with fewer, not even mending every case gives the verdict "better"


class Splits(Value):
    training: list[PoolCase]
    validation: list[PoolCase]
    test: list[PoolCase]


def split(cases: Sequence[PoolCase], agents_wording: str) -> Splits:
    """Thirds. Cases with one task stay together, and a task that the writer would get to read goes to training."""
    by_task = defaultdict(list)
    for case in cases:
        by_task[case.wording].append(case)
    groups = list(by_task.values())
    training, validation, test = ([case for group in groups[first::3] for case in group] for first in range(3))
    while True:
        read = agents_wording + "".join({case.wording for case in training})
        hidden = unseen(validation, training, read), unseen(test, training, read)
        if hidden == (validation, test):
            break
        validation, test = hidden
        held = {case.fingerprint for case in validation + test}
        training = [case for case in cases if case.fingerprint not in held]
    counts = [len({case.wording for case in part}) for part in (training, validation, test)]
    if min(counts) < FEWEST_TASKS:
        raise Refused(
            f"There are too few cases to split. Training, validation and test each need {FEWEST_TASKS} different "
            f"tasks, and would get {counts[0]}, {counts[1]} and {counts[2]}. Add cases, or write one draft and "
            "check it.",
            "datasetId",
        )
    return Splits(training=training, validation=validation, test=test)
