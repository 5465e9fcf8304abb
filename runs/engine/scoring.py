"""Asks one scorer about one finished conversation."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from cases.content import CaseContent
from evalplatform import jsontext
from evalplatform.llm.caller import Caller, Watch
from judging.evaluators import judge_evaluator
from judging.ratings import judge_ratings
from judging.rubric import judge_rubric, reviewed_columns
from runs.engine.conversation import Progress, Stage
from runs.snapshot import RATINGS, RUBRIC, Scoring, evaluator_scorer


class Scored(NamedTuple):
    """The columns of a Judgment, ready to insert."""

    scorer: str
    status: str
    cost_usd: float | None
    stored_judged: str
    correctness: int | None
    efficiency: int | None
    score: float | None = None
    passed: bool | None = None
    vetoed: bool = False
    marks: str = ""


async def score(
    stage: Stage,
    scoring: Scoring,
    scorer: str,
    case: CaseContent,
    progress: Progress,
    reviews: Mapping[int, bool],
    watch: Watch,
) -> Scored:
    caller = Caller(stage.gateway, stage.keys, watch)
    messages = stage.snapshot.with_system_prompt(progress.steps)
    figures = {}
    if scorer == RUBRIC:
        items, read_state = case.scoring_items, partial(stage.toolbox.read_state, progress.tool_state)
        judged = await judge_rubric(caller, scoring.judge, scoring.instructions, items, messages, read_state)
        if judged.status == "valid":
            figures = reviewed_columns(items, judged.verdicts, reviews)
    elif scorer == RATINGS:
        assert scoring.judge
        judged = await judge_ratings(caller, scoring.judge, scoring.instructions, messages)
    else:
        evaluator = next(evaluator for evaluator in scoring.evaluators if evaluator_scorer(evaluator) == scorer)
        judged = await judge_evaluator(caller, evaluator, messages, case.metadata, scoring.instructions)
        if judged.label is not None:
            figures = {"score": evaluator.judgment_scores[judged.label]}
    stored = jsontext.dumps(judged.stored())
    return Scored(
        scorer, judged.status, caller.meter.cost_usd, stored, judged.correctness, judged.efficiency, **figures
    )
