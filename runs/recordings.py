"""Reading a file of recorded conversations into cases and their trials."""

from collections import defaultdict
from dataclasses import dataclass
from typing import IO, Any, Self

from pydantic import Field, field_validator, model_validator

from cases.content import CaseContent
from cases.files import Record, read_records
from evalplatform import jsontext, limits
from evalplatform.errors import Refused
from evalplatform.llm.messages import Message
from evalplatform.llm.transcripts import read_messages
from evalplatform.values import Id, JsonObject, Name, Value
from judging.items import ScoringItems
from runs.request import EvaluatorChoice, JudgeChoice


class RecordedOptions(Value):
    """A field is named by its key, or by a path such as `info.reward`."""

    display_name: Name | None = None
    agent_id: Id | None = None
    model_name: Name = "Recorded"
    messages_field: Name = "messages"
    case_field: Name | None = None
    trial_field: Name | None = None
    score_field: Name | None = None
    max_score: float = Field(1, gt=0)
    pass_score: float | None = Field(None, ge=0)  # by default, the maximum
    scoring_items: ScoringItems = Field(default_factory=list)
    judge: JudgeChoice | None = None
    evaluators: list[EvaluatorChoice] = Field(default_factory=list)
    parallel_runs: int | None = Field(None, ge=1, le=limits.PARALLEL_RUNS)

    @field_validator("scoring_items", "judge", "evaluators", mode="before")
    @classmethod
    def _json_in_a_form_field(cls, value: Any) -> Any:
        return jsontext.loads(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fields_go_together(self) -> Self:
        if self.trial_field and not self.case_field:
            raise ValueError("Name the field that holds the case too: trials are trials of a case.")
        if self.pass_score is not None and self.pass_score > self.max_score:
            raise ValueError("The passing score cannot be above the highest score.")
        return self


@dataclass(slots=True)
class Recording:
    label: str
    messages: list[Message]
    case: str | None
    trial: str | None
    score: float | None
    metadata: JsonObject

    @property
    def tool_calls(self) -> int:
        return sum(len(message.tool_calls) for message in self.messages)

    @property
    def user_turns(self) -> int:
        return sum(message.role == "user" for message in self.messages)


@dataclass(slots=True)
class RecordedCase:
    content: CaseContent
    fingerprint: str
    trials: dict[int, Recording]


def read_recorded_cases(file: IO[bytes], name: str, options: RecordedOptions) -> list[RecordedCase]:
    groups: dict[str, list[Recording]] = defaultdict(list)
    for record in read_records(file, name):
        recording = _recording(record, options)
        trials = groups[recording.case or str(len(groups))]
        trials.append(recording)
        if len(trials) > limits.TRIALS_PER_RUN:
            raise Refused(f"{record.label}: a case may have at most {limits.TRIALS_PER_RUN} trials.", "caseField")
        if len(groups) > limits.CASES_PER_DATASET:
            raise Refused(f"A file may hold at most {limits.CASES_PER_DATASET:,} cases.", "file")
    recordings = [recording for trials in groups.values() for recording in trials]
    if not 0 < len(recordings) <= limits.RESULTS_PER_RUN:
        raise Refused(f"The file must hold 1 to {limits.RESULTS_PER_RUN:,} conversations.", "file")
    if options.score_field and all(recording.score is None for recording in recordings):
        raise Refused(f"No conversation has a score in “{options.score_field}”.", "scoreField")
    numbers = _trial_numbers({recording.trial for recording in recordings if recording.trial})
    return [_case(_numbered(trials, numbers), options) for trials in groups.values()]


def _recording(record: Record, options: RecordedOptions) -> Recording:
    taken = (options.messages_field, options.trial_field, options.score_field)
    metadata = {key: value for key, value in record.data.items() if key not in taken}
    if isinstance(metadata.get("metadata"), dict):
        metadata |= metadata.pop("metadata")
    return Recording(
        label=record.label,
        messages=_messages(record, options.messages_field),
        case=_key(record, options.case_field, "caseField"),
        trial=_key(record, options.trial_field, "trialField"),
        score=_score(record, options),
        metadata=metadata,
    )


def _field(record: Record, name: str) -> Any:
    if name in record.data:
        return record.data[name]
    value = record.data
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _required(record: Record, name: str, option: str) -> Any:
    if (value := _field(record, name)) in (None, ""):
        found = ", ".join(map(str, list(record.data)[:20]))[:500]
        raise Refused(f"{record.label} has nothing in “{name}”. Its fields are: {found}.", option)
    return value


def _messages(record: Record, name: str) -> list[Message]:
    value = _required(record, name, "messagesField")
    try:
        messages = read_messages(jsontext.loads(value) if isinstance(value, str) else value)
    except (Refused, ValueError) as error:
        raise Refused(f"{record.label}, “{name}” cannot be read as messages. {error}", "file") from None
    if not any(message.role == "user" for message in messages):
        raise Refused(f"{record.label} has no user message.", "file")
    return messages


def _key(record: Record, name: str | None, option: str) -> str | None:
    """As text, so that the number 7 in JSON and the cell 7 in a spreadsheet name the same case."""
    if not name:
        return None
    value = _required(record, name, option)
    return value if isinstance(value, str) else jsontext.dumps(value)


def _score(record: Record, options: RecordedOptions) -> float | None:
    if not options.score_field or (value := _field(record, options.score_field)) in (None, ""):
        return None
    if (text := str(value).strip().lower()) in ("true", "false"):
        return options.max_score * (text == "true")
    try:
        score = float(text)
    except ValueError:
        raise Refused(
            f"{record.label}: “{options.score_field}” must be a number, true or false.", "scoreField"
        ) from None
    if not 0 <= score <= options.max_score:
        message = f"{record.label} has the score {score:g}, and scores must be from 0 to {options.max_score:g}."
        raise Refused(message, "maxScore")
    return score


def _trial_numbers(names: set[str]) -> dict[str, int]:
    if len(names) > limits.TRIALS_PER_RUN:
        message = f"A run may have at most {limits.TRIALS_PER_RUN} trials, and the file names {len(names):,}."
        raise Refused(message, "trialField")
    # By length first, so that 10 comes after 9.
    return {name: number for number, name in enumerate(sorted(names, key=lambda name: (len(name), name)))}


def _numbered(recordings: list[Recording], numbers: dict[str, int]) -> dict[int, Recording]:
    trials: dict[int, Recording] = {}
    for position, recording in enumerate(recordings):
        number = numbers[recording.trial] if recording.trial else position
        if (first := trials.setdefault(number, recording)) is not recording:
            raise Refused(f"{recording.label} has the same case and trial as {first.label.lower()}.", "trialField")
    return dict(sorted(trials.items()))


def _case(trials: dict[int, Recording], options: RecordedOptions) -> RecordedCase:
    first, *others = trials.values()
    task = next(message for message in first.messages if message.role == "user")
    # What differs between trials describes a conversation, not its case.
    shared = {key: value for key, value in first.metadata.items() if all(o.metadata.get(key) == value for o in others)}
    content = CaseContent(messages=[task], scoring_items=options.scoring_items, metadata=shared)
    # A user words the same task differently each time, so a named case is known in other imports by its name.
    identity = content
    if first.case:
        identity = CaseContent(messages=[], scoring_items=options.scoring_items, metadata={"case": first.case})
    return RecordedCase(content, identity.fingerprint(), trials)
