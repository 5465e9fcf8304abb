"""The evidence as a model reads it: JSON, in which no transcript can pass for anything but a string."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalplatform import jsontext
from evalplatform.agents.models import Feedback
from evalplatform.errors import Refused
from evalplatform.llm.messages import Message
from evalplatform.values import JsonObject
from judging.items import counted
from judging.ratings import LOWEST_SCORING_CORRECTNESS
from runs.evolution.evidence import Evidence
from runs.evolution.pool import PoolCase, distinct, wording
from runs.evolution.seen import Origin, Seen
from runs.models import Judgment, Result
from runs.reports.metrics import Metric, metrics_of
from runs.reports.scores import RATED_ZERO
from runs.snapshot import RATINGS, RUBRIC

CHARACTERS = 120_000
_SHORTEST_TEXT = 60
_CHARACTERS_PER_ENTRY = 20


@dataclass
class Exhibit:
    body: JsonObject
    result_id: int | None = None
    feedback_id: int | None = None


@dataclass
class Dossier:
    exhibits: dict[str, Exhibit]  # by the id that the model cites
    total: int
    origin: Origin
    cases: list[PoolCase]
    conversation_ids: list[int]
    run_ids: list[int]
    shown: list[JsonObject] = field(default_factory=list)
    shortened: int = 0

    def fit(self, characters: int) -> None:
        """Fill `shown` with about that much text at most. What a short exhibit does not need goes to the long ones."""
        bodies = {}
        by_size = sorted(self.exhibits, key=lambda name: _size(self.exhibits[name].body))
        for position, name in enumerate(by_size):
            bodies[name] = _fitted(self.exhibits[name].body, characters // (len(by_size) - position))
            characters -= _size(bodies[name])
        self.shown = [{"id": name, **bodies[name]} for name in self.exhibits]
        self.shortened = sum(bodies[name] != exhibit.body for name, exhibit in self.exhibits.items())

    @property
    def note(self) -> str:
        """Says what was left out, to the model and to people."""
        notes = []
        if len(self.exhibits) < self.total:
            notes.append(
                f"The model was shown a sample of {len(self.exhibits)} out of {self.total:,} pieces of evidence."
            )
        if self.shortened:
            notes.append(f"The middle of long texts was left out in {counted(self.shortened, 'piece')} of evidence.")
        return " ".join(notes)

    @property
    def seen(self) -> Seen:
        text = "".join(dict.fromkeys(map(wording, _strings(self.shown))))
        return Seen(cases=self.cases, conversation_ids=self.conversation_ids, run_ids=self.run_ids, wording=text)

    @property
    def workflow_ids(self) -> set[int]:
        return {case.workflow.workflow_id for case in self.cases if case.workflow}


def compile_dossier(evidence: Evidence, known: Sequence[PoolCase] = ()) -> Dossier:
    """A result's case is looked up in `known`, for runs that do not say which workflow a case stands for."""
    exhibits, cases = [], []
    origins: Counter[tuple[int, int, str]] = Counter()
    by_fingerprint = {case.fingerprint: case for case in known}
    results = Result.objects.filter(pk__in=evidence.result_ids).select_related("case").prefetch_related("run")
    for result in results.order_by("pk"):
        result.case.run = result.run
        failures = {metric.key: list(_failures(result, metric)) for metric in metrics_of(result.run)}
        if not (failed := [key for key, found in failures.items() if found]):
            continue  # it has been reviewed or judged again since it was chosen
        origins[result.run_id, result.model_index, failed[0]] += 1
        cases.append(by_fingerprint.get(result.case.fingerprint) or PoolCase.of(result.case))
        body = {
            "failures": [failure for key in failed for failure in failures[key]],
            "conversation": _steps(result.conversation(), result.run.snapshot.system_prompt),
        }
        exhibits.append(Exhibit(body, result_id=result.pk))
    feedback = Feedback.objects.filter(pk__in=evidence.feedback_ids).select_related("conversation__version")
    exhibits += map(_feedback_exhibit, feedback.order_by("pk"))
    if not exhibits:
        raise Refused("The evidence has since been deleted, or now passes.")
    origin = Origin()
    for (run_id, model, metric), _ in origins.most_common(1):
        origin = Origin(run_id=run_id, model=model, metric=metric)
    return Dossier(
        {f"E{number}": exhibit for number, exhibit in enumerate(exhibits, 1)},
        evidence.total - (evidence.size - len(exhibits)),
        origin,
        distinct(cases),
        sorted({each.conversation_id for each in feedback}),
        sorted({run_id for run_id, _, _ in origins}),
    )


def _feedback_exhibit(feedback: Feedback) -> Exhibit:
    conversation = feedback.conversation
    prompt = conversation.version.config.system_prompt if conversation.version else ""
    body = {
        "feedback": {
            "step": feedback.step,
            "thumbs": "up" if feedback.positive else "down",
            "comment": feedback.comment,
        },
        "conversation": _steps(conversation.steps[: feedback.step], prompt),
    }
    return Exhibit(body, feedback_id=feedback.pk)


def _failures(result: Result, metric: Metric) -> Iterator[JsonObject]:
    judgment = result.judgments.filter(metric.judgments, status="valid").first()
    if metric.key == RATINGS and result.end_reason in RATED_ZERO:
        yield {"expected": "The task is finished.", "reason": f"The conversation ended with {result.end_reason}."}
    elif not judgment:
        return
    elif metric.key == RUBRIC:
        yield from _failed_items(result, judgment)
    elif metric.key == RATINGS:
        if (judgment.correctness or 0) < LOWEST_SCORING_CORRECTNESS:
            findings = [finding.text for finding in judgment.judged.findings]
            yield {"expected": "The task is done correctly.", "reason": judgment.judged.summary, "findings": findings}
    elif metric.evaluator and (judgment.score or 0) < metric.bounds[1]:
        yield {"expected": metric.name, "label": judgment.judged.label, "reason": judgment.judged.reason}
    elif judgment.passed is False:
        yield {"expected": metric.name, "reason": f"It scored {judgment.score:g} of 100."}


def _failed_items(result: Result, judgment: Judgment) -> Iterator[JsonObject]:
    notes = dict(result.reviews.values_list("item_index", "note"))
    graded = zip(result.case.content.scoring_items, judgment.judged.verdicts, judgment.marks, strict=True)
    for index, (item, verdict, mark) in enumerate(graded):
        if mark == "0":
            reason = f"A reviewer failed it. {notes.get(index, '')}".strip() if verdict.passed else verdict.reason
            yield {"expected": item.label, "reason": reason, "steps": verdict.steps, "veto": item.veto}


def _steps(messages: Sequence[Message], agents_prompt: str) -> list[JsonObject]:
    """Without the agent's own prompt, which is sent once."""
    steps = []
    for number, message in enumerate(messages, 1):
        text = message.content.removeprefix(agents_prompt).strip() if message.role == "system" else message.content
        step: JsonObject = {"step": number, "role": "tool error" if message.is_error else message.role, "text": text}
        if message.tool_calls:
            step["calls"] = [{"tool": call.name, "arguments": call.arguments} for call in message.tool_calls]
        if text or message.role != "system":
            steps.append(step)
    return steps


def _size(value: Any) -> int:
    return len(jsontext.readable(value))


def _fitted(body: JsonObject, characters: int) -> JsonObject:
    fitted, longest = body, characters
    while _size(fitted) > characters and longest > _SHORTEST_TEXT:
        longest = max(longest * 2 // 3, _SHORTEST_TEXT)
        fitted = _cut(body, longest)
    return fitted


def _cut(value: Any, longest: int) -> Any:
    """Long texts and long lists lose their middles."""
    if isinstance(value, dict):
        return {key: _cut(part, longest) for key, part in value.items()}
    if isinstance(value, str) and len(value) > longest:
        half = longest // 2
        return f"{value[:half]} [{len(value) - 2 * half} characters left out] {value[-half:]}"
    if isinstance(value, list):
        half = longest // _CHARACTERS_PER_ENTRY
        if len(value) > 2 * half + 1:
            value = [*value[:half], f"[{len(value) - 2 * half} entries left out]", *value[-half:]]
        return [_cut(part, longest) for part in value]
    return value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
