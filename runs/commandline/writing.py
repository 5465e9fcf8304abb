"""An outcome for the terminal, as Markdown and as JUnit. Whatever a user or model wrote stays plain text in each."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from xml.etree.ElementTree import Element, ElementTree, SubElement

from rich.console import Console
from rich.table import Table
from rich.text import Text
lazy from rich import progress

from runs.commandline.outcome import Exit, Outcome
from runs.models import EndReason
from runs.reports.evaluation import Evaluation
from runs.reports.figures import MetricFigures, ModelReport, Progress
from runs.reports.items import DataItem, JudgmentResult

_HEADER = ["Model", "Metric", "Average (95% interval)", "Valid", "Pass rate (95% interval)"]
_MARKS = {Exit.PASSED: ("PASS", "green"), Exit.FAILED: ("FAIL", "red"), Exit.UNDECIDED: ("UNDECIDED", "yellow")}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_CASES_LISTED = 10


@contextmanager
def progress_bar(stream: TextIO) -> Iterator[Callable[[Progress], None] | None]:
    if not stream.isatty():
        yield None
        return
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(file=stream), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda now: bar.update(task, total=now.total, completed=now.finished)


def print_scores(evaluation: Evaluation, stream: TextIO) -> None:
    console = _console(stream)
    console.print(Text(_line(f"{evaluation.display_name} (evaluation {evaluation.id})"), "bold"), soft_wrap=True)
    table = Table(*_HEADER)
    for row in _rows(evaluation):
        table.add_row(*(Text(_line(cell)) for cell in row))
    console.print(table)
    for note in _notes(evaluation):
        console.print(Text(_line(note)), soft_wrap=True)


def print_findings(outcome: Outcome, stream: TextIO) -> None:
    console = _console(stream)
    for finding in outcome.findings:
        console.print(Text.assemble(_MARKS[finding.exit], " ", _line(finding.reason)), soft_wrap=True)
    for line in [*outcome.errors, *_broken_cases(outcome), *filter(None, [outcome.address])]:
        console.print(Text(_line(line)), soft_wrap=True)


def append_summary(outcome: Outcome, path: Path) -> None:
    evaluation = outcome.evaluation
    table = [_HEADER, ["---"] * len(_HEADER), *([*map(_markdown, row)] for row in _rows(evaluation))]
    bullets = [f"**{_MARKS[finding.exit][0]}** {_markdown(finding.reason)}" for finding in outcome.findings]
    bullets += map(_markdown, [*outcome.errors, *_broken_cases(outcome), *_notes(evaluation)])
    lines = [
        f"## {_MARKS[outcome.exit][0]}: {_markdown(evaluation.display_name)}\n",
        *(f"| {' | '.join(row)} |" for row in table),
        "",
        *(f"- {bullet}" for bullet in bullets),
        f"\n[Open the evaluation](<{outcome.address}>)\n" if outcome.address else "",
    ]
    with path.open("a", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")


def write_junit(outcome: Outcome, items: Iterable[DataItem], path: Path) -> None:
    root = Element("testsuites", name=_line(outcome.evaluation.display_name))
    gate = SubElement(root, "testsuite", name="gate")
    for finding in outcome.findings:
        test = SubElement(gate, "testcase", classname="gate", name=_line(finding.name))
        if finding.exit:
            SubElement(test, "failure" if finding.exit == Exit.FAILED else "error", message=_line(finding.reason))
    suites = [SubElement(root, "testsuite", name=_line(model.label)) for model in outcome.evaluation.models]
    for item in items:
        suite = suites[item.model_index]
        name = _line(item.title) + (f" (trial {item.trial + 1})" if item.trial else "")
        seconds = f"{item.usage.duration_seconds:.3f}"
        test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name, time=seconds)
        if problem := _problem(item, outcome.metric):
            kind, message, detail = problem
            SubElement(test, kind, message=_line(message)).text = _CONTROL.sub("\ufffd", detail)
    for element in (root, gate, *suites):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(total, str(sum(1 for _ in element.iter(tag))))
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _problem(item: DataItem, metric: str) -> tuple[str, str, str] | None:
    if item.status != "completed":
        return "error" if item.status == "failed" else "skipped", f"{item.status}: {item.end_reason}", item.error or ""
    by_metric: dict[str, JudgmentResult | None] = {"rubric": item.rubric, "ratings": item.ratings}
    by_metric |= {f"evaluator:{each.evaluator_id}": each for each in item.evaluator_results}
    if not (judged := by_metric.get(metric)):
        return "skipped", "This case is not scored by the gate's metric.", ""
    if judged.status != "valid":
        return "error", f"No score: the judgment is {judged.status}.", judged.error or ""
    if judged.passed is not False:
        return None
    reasons = [f"{each.text}: {each.reason}" for each in getattr(judged, "items", []) if each.passed is False]
    reasons += filter(None, [getattr(judged, "summary", None), getattr(judged, "reason", None)])
    return "failure", f"Score {judged.score:g}", "\n".join(reasons)


def _rows(evaluation: Evaluation) -> Iterator[list[str]]:
    for model in evaluation.models:
        for figures in model.metrics:
            yield [model.label, figures.name, _average(figures), f"{figures.valid}/{figures.total}", _rate(figures)]


def _average(figures: MetricFigures) -> str:
    if figures.average is None or not figures.interval:
        return "No valid scores"
    return f"{figures.average:.1f} ({figures.interval[0]:.1f}–{figures.interval[1]:.1f})"


def _rate(figures: MetricFigures) -> str:
    if figures.pass_rate is None or not figures.pass_rate_interval:
        return ""
    low, high = figures.pass_rate_interval
    most = max(figures.pass_k, key=int, default="1")
    every_time = f", pass^{most} {figures.pass_k[most]:.0%}" if most != "1" else ""
    return f"{figures.pass_rate:.1%} ({low:.1%}–{high:.1%}){every_time}"


def _notes(evaluation: Evaluation) -> Iterator[str]:
    for model in evaluation.models:
        if unscored := _unscored(model):
            yield f"{model.label} has no score for: {', '.join(unscored)}."
    yield from (f"Warning: {warning}" for warning in evaluation.warnings)
    yield "Cost: unknown" if evaluation.cost_usd is None else f"Cost: ${evaluation.cost_usd:,.4f}"


def _unscored(model: ModelReport) -> list[str]:
    counts = {reason: count for reason, count in model.end_reasons.items() if EndReason(reason).status != "completed"}
    counts["unusable judge reply"] = sum(figures.invalid for figures in model.metrics)
    counts["judge error"] = sum(figures.errors for figures in model.metrics)
    return [f"{count} × {reason}" for reason, count in counts.items() if count]


def _broken_cases(outcome: Outcome) -> Iterator[str]:
    for comparison in outcome.comparisons:
        for case in comparison.broken[:_CASES_LISTED]:
            yield f"Broken for {comparison.candidate.label}{' (veto)' * case.new_veto}: {case.title}"
        if (more := len(comparison.broken) - _CASES_LISTED) > 0:
            yield f"{more} more cases are broken for {comparison.candidate.label}."


def _console(stream: TextIO) -> Console:
    return Console(file=stream, width=None if stream.isatty() else 160, highlight=False)


def _line(text: str) -> str:
    return _CONTROL.sub("\ufffd", " ".join(text.split()))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#~!&@$]|(?<=:)/|(?<=www)\.", r"\\\g<0>", _line(text))
