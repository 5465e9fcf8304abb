"""Conversations recorded elsewhere become a run's results, to be scored without running an agent."""

from collections.abc import Iterator
from typing import IO, Any

from django.db import transaction

from evalplatform import jsontext, limits
from evalplatform.agents.models import Agent
from evalplatform.bulk import insert_rows
from evalplatform.errors import Refused
from evalplatform.llm.targets import ModelIdentifier, Target
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Role
from judging.judgments import Judged
from runs.ending import finish_if_done
from runs.models import EndReason, Judgment, Result, ResultStatus, Run, Transcript, Work
from runs.planning import Selection, choose_scoring
from runs.recordings import RecordedCase, RecordedOptions, Recording, read_recorded_cases
from runs.request import DEFAULT_PARALLEL_RUNS, RunRequest
from runs.snapshot import RECORDED, Scoring, Snapshot
from runs.start import FrozenCase, create_run

_SCORED = jsontext.dumps(Judged(status="valid").stored())
_UNSCORED = jsontext.dumps(Judged(status="invalid", error="The file has no score for this conversation.").stored())


def import_recorded(actor: Actor, file: IO[bytes], name: str, options: RecordedOptions) -> Run:
    """The run has ended at once unless there is something to judge, which workers then take up."""
    actor.require(Role.EDITOR)
    agent = actor.pick(Agent, options.agent_id, "agentId") if options.agent_id else None
    if agent:
        actor.require_edit(agent)
    scoring = _scoring(actor, options)
    cases = read_recorded_cases(file, name, options)
    recordings = [recording for case in cases for recording in case.trials.values()]
    snapshot = Snapshot(
        system_prompt=_take_shared_prompt(recordings),
        models=[_recorded_model(options.model_name)],
        trials=max(max(case.trials) for case in cases) + 1,
    )
    with transaction.atomic():
        run = create_run(
            actor,
            snapshot,
            scoring,
            [FrozenCase.of(case.content)._replace(fingerprint=case.fingerprint) for case in cases],
            display_name=options.display_name or name[: limits.NAME_LENGTH],
            kind=Run.Kind.IMPORTED,
            agent=agent,
            total=len(recordings),
            parallel_runs=options.parallel_runs or DEFAULT_PARALLEL_RUNS,
        )
        work = Work.WAITING if scoring.scorers(has_items=bool(options.scoring_items)) else Work.DONE
        stored = list(zip(_insert_results(run, cases, work), recordings, strict=True))
        insert_rows(Transcript, ["result_id", "size", "session_id", "state", "stored_steps"], _transcripts(stored))
        if options.score_field:
            columns = ["judging_pass_id", "scorer", "result_id", "status", "score", "passed", "stored_judged"]
            rows = ((run.current_pass_id, RECORDED, pk, *_judgment(each, options)) for pk, each in stored)
            insert_rows(Judgment, columns, rows)
        finish_if_done(run)
    return Run.objects.get(pk=run.pk)


def _scoring(actor: Actor, options: RecordedOptions) -> Scoring:
    items = options.scoring_items
    if not (items or options.evaluators or options.judge):
        return Scoring()
    if any(item.check and item.check.type == "state" for item in items):
        raise Refused("A recorded conversation has no store, so a state check cannot be used.", "scoringItems")
    judged = any(not item.check for item in items)
    selection = Selection(None, [], "", 1, with_items=bool(items), with_judged_items=judged)
    return choose_scoring(actor, RunRequest(judge=options.judge, evaluators=options.evaluators), selection)


def _recorded_model(name: str) -> Target:
    """It has no address, and is never called."""
    identifier = ModelIdentifier(model_type="RECORDED", model_name=name)
    return Target(model_identifier=identifier, protocol="openai-chat", base_url="", api_model_name=name)


def _take_shared_prompt(recordings: list[Recording]) -> str:
    """A system prompt that opens every conversation is the run's own: stored once, and shown in comparisons."""
    first = recordings[0].messages[0]
    if first.role != "system" or not first.content:
        return ""
    if any(each.messages[0] != first or each.messages[1].role == "system" for each in recordings):
        return ""
    for recording in recordings:
        del recording.messages[0]
    return first.content


def _insert_results(run: Run, cases: list[RecordedCase], work: Work) -> list[int]:
    same = {
        "run_id": run.pk,
        "model_index": 0,
        "status": str(ResultStatus.COMPLETED),
        "end_reason": str(EndReason.ANSWERED),
        "work": int(work),
        "tokens_measured": False,
        "model_cost_usd": None,
    }
    rows = (
        (case_id, trial, recording.tool_calls, recording.user_turns, *same.values())
        for case_id, case in zip(run.cases.order_by("pk").values_list("pk", flat=True), cases, strict=True)
        for trial, recording in case.trials.items()
    )
    insert_rows(Result, ["case_id", "trial", "tool_calls", "user_turns", *same], rows)
    return list(run.results.order_by("pk").values_list("pk", flat=True))


def _transcripts(stored: list[tuple[int, Recording]]) -> Iterator[tuple[Any, ...]]:
    for pk, recording in stored:
        steps = jsontext.dumps([message.stored() for message in recording.messages])
        yield pk, len(steps), "", "{}", steps


def _judgment(recording: Recording, options: RecordedOptions) -> tuple[Any, ...]:
    if recording.score is None:
        return "invalid", None, None, _UNSCORED
    passing = options.max_score if options.pass_score is None else options.pass_score
    return "valid", 100 * (recording.score / options.max_score), recording.score >= passing, _SCORED
