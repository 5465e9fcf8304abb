"""Runs with chosen outcomes, stored as the engine stores them."""

from dataclasses import dataclass, field

from cases.content import CaseContent
from evalplatform import jsontext
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from judging.judgments import FrozenEvaluator, ItemVerdict, Judged
from judging.rubric import score_rubric
from runs.ending import finish_if_done
from runs.models import EndReason, Judgment, Result, Run, Transcript, Work
from runs.snapshot import Scoring, Snapshot
from runs.start import FrozenCase, create_run


def target(name):
    identifier = {"modelType": "TEST", "modelName": name}
    return Target(model_identifier=identifier, protocol="openai-chat", base_url="", api_model_name=name)


TONE = FrozenEvaluator(
    id=7,
    display_name="Tone",
    prompt="Polite?",
    judgment_scores={"rude": 1, "fair": 2, "kind": 5},
    judge=target("judge"),
)


def case(task, *items, tags=()):
    items = [{"text": item} if isinstance(item, str) else item for item in items]
    return CaseContent(messages=[Message(role="user", content=task)], scoring_items=items), list(tags)


@dataclass
class Played:
    marks: str | None = None  # or "invalid"
    end: str = "answered"  # empty while it is queued
    rated: tuple[int, int] | None = None
    tone: str | None = None
    reply: str | None = None
    judge_cost: float | None = 0
    columns: dict = field(default_factory=dict)


def rated(correctness, efficiency, tokens, calls, **columns):
    return Played(rated=(correctness, efficiency), columns={"input_tokens": tokens, "tool_calls": calls, **columns})


def stored_run(actor, cases, *models, scoring=None, snapshot=None, **columns):
    """Each model is a list with an entry for each case: marks such as "10", a Played, or a list of those as trials."""
    models = [[trials if isinstance(trials, list) else [trials] for trials in model] for model in models]
    snapshot = Snapshot(
        **{"models": [target(f"model-{index}") for index in range(len(models))], **(snapshot or {})},
        trials=len(models[0][0]),
    )
    frozen = [FrozenCase.of(content, number, jsontext.dumps(tags)) for number, (content, tags) in enumerate(cases, 1)]
    scoring = Scoring(**{"judge": target("judge"), **(scoring or {})})
    columns = {
        "display_name": "Run",
        "parallel_runs": 1,
        "total": len(models) * len(cases) * snapshot.trials,
        **columns,
    }
    run = create_run(actor, snapshot, scoring, frozen, **columns)
    rows = []
    for position, run_case in enumerate(run.cases.order_by("pk")):
        for index, model in enumerate(models):
            for trial, played in enumerate(model[position]):
                played = Played(played) if isinstance(played, str) else played
                status, work = (EndReason(played.end).status, Work.DONE) if played.end else ("queued", Work.WAITING)
                state = {"status": status, "work": work, "end_reason": played.end, **played.columns}
                rows.append((Result(run=run, case=run_case, model_index=index, trial=trial, **state), played))
    Result.objects.bulk_create([result for result, _ in rows])
    Judgment.objects.bulk_create(
        Judgment(
            judging_pass=run.current_pass,
            result=result,
            status=judged.status,
            stored_judged=judged.stored(),
            cost_usd=played.judge_cost,
            **figures,
        )
        for result, played in rows
        for judged, figures in _judgments(result, played)
    )
    for result, played in rows:
        if played.reply:
            steps = [
                each.stored()
                for each in (*result.case.content.opening, Message(role="assistant", content=played.reply))
            ]
            Transcript.objects.create(result=result, size=len(played.reply) + 100, stored_steps=steps)
    finish_if_done(run)
    return Run.objects.get(pk=run.pk)


def _judgments(result, played):
    if played.marks == "invalid":
        yield Judged(status="invalid", error="Not JSON.", raw_reply="Hmm."), {"scorer": "rubric"}
    elif played.marks:
        passed = [mark == "1" for mark in played.marks]
        judged = Judged(status="valid", verdicts=[ItemVerdict(passed=each, reason="Seen.") for each in passed])
        figures = score_rubric(result.case.content.scoring_items, passed)._asdict()
        yield judged, {"scorer": "rubric", "marks": played.marks, **figures}
    if played.rated:
        ratings = dict(zip(("correctness", "efficiency"), played.rated, strict=True))
        yield Judged(status="valid", **ratings), {"scorer": "ratings", **ratings}
    if played.tone:
        figures = {"scorer": f"evaluator:{TONE.id}", "score": TONE.judgment_scores[played.tone]}
        yield Judged(status="valid", label=played.tone, reason="Heard."), figures


def numbered_cases(count, *items):
    return [case(f"Task {number}", *(items or ["Helps"])) for number in range(count)]
