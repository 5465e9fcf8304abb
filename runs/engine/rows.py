"""A leased result in a worker's memory, read from its rows and written back to them."""

import json
from dataclasses import astuple, dataclass, field
from functools import lru_cache
from typing import Any

from cases.content import CaseContent
from evalplatform import jsontext
from evalplatform.bulk import id_list, insert_rows, overwrite, unparsed
from evalplatform.fields import storable
from evalplatform.llm.caller import Meter
from evalplatform.llm.messages import Message
from runs.engine.conversation import Progress
from runs.engine.scoring import Scored
from runs.models import EndReason, Judgment, Result, ResultStatus, Review, Transcript, Work

_IDENTITY = ["id", "run_id", "case_id", "model_index", "trial"]
_STATE = ["status", "end_reason", "work", "lease_id", "interruptions"]
_FIGURES = [
    *("input_tokens", "cached_input_tokens", "output_tokens", "tokens_measured", "tool_calls", "user_turns"),
    *("duration_seconds", "model_cost_usd", "user_cost_usd", "tools_cost_usd", "error"),
]
_TRANSCRIPT = ["size", "session_id", "state", "stored_steps"]
_JUDGMENT = ["judging_pass_id", "result_id", *Scored._fields]


@dataclass(slots=True, eq=False)
class Held:
    id: int
    case_id: int
    model_index: int
    trial: int
    interruptions: int
    case: CaseContent
    progress: Progress
    only_judging: bool  # it had ended before it was leased
    scored: set[str] = field(default_factory=set)
    reviews: dict[int, bool] = field(default_factory=dict)
    work: Work = Work.ACTIVE
    # What has changed since the last batch.
    stepped: bool = False
    judgments: list[Scored] = field(default_factory=list)


@dataclass
class Batch:
    """Rows to write. Writing one twice changes nothing."""

    run_id: int
    pass_id: int
    lease_id: int
    played: list[tuple[Any, ...]] = field(default_factory=list)
    marked: list[tuple[Any, ...]] = field(default_factory=list)
    transcripts: list[tuple[Any, ...]] = field(default_factory=list)
    judgments: list[tuple[Any, ...]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.played or self.marked)

    def add(self, held: Held) -> None:
        progress, active = held.progress, held.work == Work.ACTIVE
        unended = ResultStatus.RUNNING if active else ResultStatus.QUEUED
        status = progress.end_reason.status if progress.end_reason else unended
        row = (
            *(held.id, self.run_id, held.case_id, held.model_index, held.trial),
            *(str(status), str(progress.end_reason or ""), int(held.work), self.lease_id if active else None),
            held.interruptions,
        )
        if held.stepped:
            self.played.append((*row, *_figures(progress)))
            steps = jsontext.dumps([step.stored() for step in progress.steps])
            self.transcripts.append((held.id, len(steps), progress.session_id, jsontext.dumps(_state(progress)), steps))
        else:
            self.marked.append(row)
        self.judgments += [(self.pass_id, held.id, *scored) for scored in held.judgments]
        held.stepped, held.judgments = False, []

    def write(self) -> None:
        """The caller has checked the lease, under the run's lock."""
        still_ours = f" WHERE {Result._meta.db_table}.lease_id = {self.lease_id:d}"
        for rows, columns in ((self.played, _STATE + _FIGURES), (self.marked, _STATE)):
            insert_rows(Result, _IDENTITY + columns, rows, overwrite("id", columns) + still_ours)
        insert_rows(Transcript, ["result_id", *_TRANSCRIPT], self.transcripts, overwrite("result_id", _TRANSCRIPT))
        insert_rows(Judgment, _JUDGMENT, self.judgments, "ON CONFLICT DO NOTHING")


def read_held(ids: list[int], pass_id: int) -> list[Held]:
    rows = (
        Result.objects.filter(pk__in=id_list(ids))
        .order_by("pk")
        .values_list(
            *("pk", "case_id", "model_index", "trial", "interruptions", "end_reason", "transcript__session_id"),
            *("transcript__state", "transcript__stored_steps", unparsed("case__stored_content")),
        )
    )
    held = {}
    for pk, case_id, model_index, trial, interruptions, end_reason, session_id, state, steps, content in rows:
        case = _case(content)
        progress = Progress(case.opening) if steps is None else _resumed(steps, session_id, state, end_reason)
        held[pk] = Held(pk, case_id, model_index, trial, interruptions, case, progress, only_judging=bool(end_reason))
    if ended := [pk for pk in held if held[pk].only_judging]:
        judged = Judgment.objects.filter(judging_pass=pass_id, result__in=id_list(ended))
        for pk, scorer in judged.values_list("result", "scorer"):
            held[pk].scored.add(scorer)
        reviews = Review.objects.filter(result__in=id_list(ended))
        for pk, item_index, passed in reviews.values_list("result", "item_index", "passed"):
            held[pk].reviews[item_index] = passed
    return list(held.values())


@lru_cache(maxsize=1)  # the models and trials of one case follow each other
def _case(stored: str) -> CaseContent:
    return CaseContent.model_validate(json.loads(stored))


def _figures(progress: Progress) -> tuple[Any, ...]:
    model = progress.model
    tool_calls = sum(len(step.tool_calls) for step in progress.steps)
    return (
        *(model.input_tokens, model.cached_input_tokens, model.output_tokens, model.measured, tool_calls),
        *(progress.user_turns, progress.seconds, model.cost_usd, progress.user.cost_usd, progress.tools.cost_usd),
        storable(progress.error),
    )


def _state(progress: Progress) -> dict[str, Any]:
    state: dict[str, Any] = {"tools": progress.tool_state, "userEnded": progress.user_ended}
    if not progress.end_reason:
        state["resume"] = {
            "user_turns": progress.user_turns,
            "live_call_sent": progress.live_call_sent,
            "seconds": progress.seconds,
            "meters": [astuple(meter) for meter in (progress.model, progress.user, progress.tools)],
        }
    return state


def _resumed(steps: list[Any], session_id: str, state: dict[str, Any], end_reason: str) -> Progress:
    resume = state.get("resume", {})
    resume |= zip(("model", "user", "tools"), (Meter(*meter) for meter in resume.pop("meters", [])), strict=False)
    return Progress(
        [Message.model_validate(step) for step in steps],
        session_id,
        state.get("tools", {}),
        user_ended=state.get("userEnded", False),
        end_reason=EndReason(end_reason) if end_reason else None,
        **resume,
    )
