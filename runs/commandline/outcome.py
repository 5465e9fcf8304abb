"""What the gate makes of a run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from evalplatform.errors import Conflict
from runs.commandline.options import RunOptions
from runs.reports import filters
from runs.reports.comparison import Comparison
from runs.reports.evaluation import Evaluation
from runs.reports.figures import ModelReport

if TYPE_CHECKING:
    from runs.commandline.local import LocalRun
    from runs.commandline.remote import RemoteRun


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    UNDECIDED = 3


class Finding(NamedTuple):
    name: str
    exit: Exit
    reason: str


@dataclass
class Outcome:
    evaluation: Evaluation
    metric: str
    findings: list[Finding]
    comparisons: list[Comparison]
    address: str
    errors: list[str]  # one example of each way in which results got no score

    @property
    def exit(self) -> Exit:
        exits = {finding.exit for finding in self.findings}
        return next((exit for exit in (Exit.FAILED, Exit.UNDECIDED) if exit in exits), Exit.PASSED)


def check_choices(run: LocalRun | RemoteRun, options: RunOptions) -> None:
    """Refuse a wrong baseline or metric before the run has cost anything."""
    if options.metric:
        with suppress(Conflict):  # a server checks the name, and then says that the run is still going
            run.gate(None, options.metric)
    if options.baseline:
        _comparisons(run, run.evaluation(), options)


def decide(run: LocalRun | RemoteRun, options: RunOptions) -> Outcome:
    evaluation, gate = run.evaluation(), run.gate(options.fail_under, options.metric)
    exits = {"passed": Exit.PASSED, "failed": Exit.FAILED, "too_few_valid": Exit.UNDECIDED}
    findings = [Finding(f"{model.label}: score", exits[model.outcome], model.reason) for model in gate.models]
    if evaluation.status != "completed":
        reason = f"The run did not complete. {evaluation.error or 'It was stopped.'}"
        findings.insert(0, Finding("run", Exit.UNDECIDED, reason))
    comparisons = _comparisons(run, evaluation, options) if options.baseline else []
    findings += [_finding(comparison, options.allow_inconclusive) for comparison in comparisons]
    return Outcome(evaluation, gate.metric, findings, comparisons, run.address, list(_errors(run)))


def _errors(run: LocalRun | RemoteRun) -> Iterator[str]:
    if item := run.first_item(filters.Outcome.FAILED):
        yield f"First failure ({item.end_reason}): {item.error}"
    if item := run.first_item(filters.Outcome.INVALID):
        judgments = filter(None, [item.rubric, item.ratings, *item.evaluator_results])
        yield from islice((f"First judgment without a score: {each.error}" for each in judgments if each.error), 1)


def _comparisons(run: LocalRun | RemoteRun, evaluation: Evaluation, options: RunOptions) -> list[Comparison]:
    baseline = None if options.baseline == "pinned" else int(options.baseline or 0)
    earlier = run.evaluation(baseline).models if baseline else []
    return [
        run.compare(baseline, _twin(model, earlier), model=model.index, metric=options.metric, margin=options.margin)
        for model in evaluation.models
    ]


def _twin(model: ModelReport, earlier: list[ModelReport]) -> int | None:
    """The same model in the baseline. Without one, the baseline's first or pinned model is used."""
    return next((other.index for other in earlier if other.label == model.label), None)


def _finding(comparison: Comparison, allow_inconclusive: bool) -> Finding:
    # Any other doubt means that the two sides were not fairly compared, which more cases would not mend.
    excused = allow_inconclusive and comparison.doubt == "too_few_cases"
    exit = (
        Exit.PASSED
        if comparison.passed or excused
        else Exit.FAILED
        if comparison.verdict == "worse"
        else Exit.UNDECIDED
    )
    label = comparison.candidate.label
    return Finding(f"{label}: against the baseline", exit, f"{label}: {comparison.verdict}. {comparison.reason}")
