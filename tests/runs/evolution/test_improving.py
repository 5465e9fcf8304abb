"""Improving an agent in rounds."""

import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases.content import CaseContent
from evalplatform.agents.models import AgentVersion
from evalplatform.errors import Refused
from evalplatform.llm.messages import Message
from runs.evolution.pool import PoolCase, distinct, wording
from runs.evolution.splits import split
from runs.models import Run
from runs.start import FrozenCase
from tests.support import evolution
from tests.support.agents import wait_until
from tests.support.api import spec
from tests.support.evolution import PROMPT, RULE, adding, document, generaliser, memoriser, task, tasks_shown
from tests.support.work import work_until

TESTED = {"testedModel": spec("agent")}
GREET = "Greet the customer."


def in_turn(*writers):
    turns = iter(writers)
    return lambda body: next(turns)(body)


def with_greetings(courier):
    """Each case also wants a greeting, so that one rule mends only half of it."""
    items = [evolution.CODE, {"check": {"type": "contains", "value": "Hello"}}]
    courier.add_cases(*({"task": task(number), "scoringItems": items} for number in range(15)))
    courier.server.scripts["agent"] = lambda body: "Hello. " * (GREET in str(body)) + evolution.courier(body)


@pytest.mark.both_databases
def test_it_keeps_what_validates_and_reports_from_a_split_that_chose_nothing(courier):
    with_greetings(courier)
    courier.server.scripts["writer"] = in_turn(memoriser, generaliser, lambda body: adding(GREET, body))
    courier.evaluate()

    improvement = courier.improve(rounds=5)

    assert improvement["splits"] == {"training": 5, "validation": 5, "test": 5}
    assert [(each["score"], each["kept"]) for each in improvement["rounds"]] == [(0, False), (50, True), (100, True)]
    assert "scores 100" in improvement["endedBecause"]
    final = improvement["check"]["heldOut"]
    assert (final["comparison"]["verdict"], final["comparison"]["pairedCases"]) == ("better", 5)

    asked = courier.server.requests_to("writer")
    training = {each for body in asked for each in tasks_shown(body)}
    assert {task(n) for n in range(15) if task(n) in courier.sent_to_writer()} == training
    assert len(training) == 5 and not training & courier.tasks_of(final)
    assert document(asked[1])["earlierAttempts"] == [improvement["rounds"][0]["rationale"]]
    assert [len(each["failures"]) for each in document(asked[2])["evidence"]] == [1] * 5
    # Production is read from its evaluation. Three candidates are validated, one is trained on and one is tested.
    assert courier.calls() == 15 + 5 * (3 + 1 + 1)

    [draft] = courier.api.get(f"{courier.path}/drafts")["drafts"]
    assert (draft["id"], draft["systemPrompt"]) == (improvement["draftId"], f"{PROMPT}\n{RULE}\n{GREET}")
    assert courier.api.get(courier.path)["systemPrompt"] == PROMPT
    assert courier.tasks_of(courier.check(f"{courier.path}/drafts/{draft['id']}")["heldOut"]) == courier.tasks_of(final)


def test_without_a_better_candidate_there_is_no_draft_and_the_test_split_is_never_run(courier):
    courier.add_cases(*range(15))
    courier.server.scripts["writer"] = memoriser

    improvement = courier.improve(rounds=2, **TESTED)

    assert [each["kept"] for each in improvement["rounds"]] == [False, False]
    assert (improvement["status"], improvement["draftId"], improvement["check"]) == ("completed", None, None)
    assert courier.calls() == 5 + 5 + 5  # the second candidate is the first again


def test_a_writer_that_breaks_down_after_a_good_round_still_leaves_a_final_figure(courier):
    with_greetings(courier)
    courier.server.scripts["writer"] = lambda body: "Sorry." if RULE in str(body) else generaliser(body)

    improvement = courier.improve(**TESTED)

    assert improvement["endedBecause"].startswith("writer gave no further proposal")
    assert improvement["check"]["heldOut"]["comparison"]["difference"] == 50


def test_too_few_different_tasks_are_refused_with_the_numbers(courier):
    courier.add_cases(*range(14), {"task": task(0).upper()})

    message = courier.start("improve", 400, **TESTED)["error"]["message"]

    assert "too few cases to split" in message and "5, 5 and 4" in message


def test_the_budget_ends_the_rounds_and_still_pays_for_the_final_figure(courier, priced):
    with_greetings(courier)

    improvement = courier.improve(rounds=5, budgetUsd=0.32, **TESTED)

    assert [each["kept"] for each in improvement["rounds"]] == [True]
    assert "budget" in improvement["endedBecause"]
    assert improvement["check"]["heldOut"]["comparison"]["difference"] == 50
    assert improvement["costUsd"] == pytest.approx((courier.calls() + courier.calls("writer")) / 100)
    assert improvement["costUsd"] <= 0.32


def test_a_candidate_that_hangs_on_a_fifth_of_the_cases_gets_no_score(courier):
    def agent(body):
        is_candidate = RULE in str(body)
        return asyncio.sleep(600) if is_candidate and not hung and not hung.append(1) else evolution.courier(body)

    hung = []
    courier.add_cases(*range(15))
    courier.server.scripts["agent"] = agent
    courier.evaluate(timeoutSeconds=1)

    [only] = courier.improve(rounds=1)["rounds"]

    assert (only["score"], only["kept"]) == (None, False)


def test_another_worker_takes_it_up_without_repeating_a_call_and_stop_keeps_the_best_draft(courier, settings):
    def work_while(waiting):
        stop = threading.Event()
        thread = threading.Thread(target=work_until, args=[stop.is_set])
        thread.start()
        try:
            wait_until(lambda: not waiting())
        finally:
            stop.set()
            thread.join()

    def agent(body):
        return asyncio.sleep(600) if hangs(str(body)) else answer(body)

    settings.SHUTDOWN_GRACE_SECONDS = 0
    with_greetings(courier)
    answer, courier.server.scripts["agent"] = courier.server.scripts["agent"], agent
    courier.server.scripts["writer"] = in_turn(generaliser, lambda body: adding(GREET, body))
    operation = courier.start("improve", **TESTED)
    for hangs in (lambda text: RULE in text, lambda text: GREET in text):
        work_while(lambda: not any(hangs(str(body)) for body in courier.server.requests_to("agent")))  # noqa: B023

    courier.api.post(f"operations/{operation['id']}:stop")

    improvement = courier.improvement(operation)
    assert [each["kept"] for each in improvement["rounds"]] == [True, None]
    assert courier.calls("writer") == 2
    assert [run.status for run in Run.objects.order_by("pk")] == ["completed"] * 4 + ["stopped"]
    assert AgentVersion.objects.get(pk=improvement["draftId"]).config.system_prompt == f"{PROMPT}\n{RULE}"


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=2, max_size=4).map(" ".join), min_size=25, max_size=40))
def test_no_task_outside_training_can_be_read_in_a_training_task_or_the_agent(tasks):
    contents = [
        CaseContent(messages=[Message(role="user", content=text)], persona=str(n)) for n, text in enumerate(tasks)
    ]
    cases = distinct(PoolCase(frozen=FrozenCase.of(content)) for content in contents)
    try:
        splits = split(cases, wording("a b c"))
    except Refused as refusal:
        assert "too few cases" in str(refusal)
        return

    assert distinct(splits.training + splits.validation + splits.test) == cases
    assert sum(len(part) for _, part in splits) == len(cases)
    assert not {case.task for case in splits.validation} & {case.task for case in splits.test}
    readable = ["a b c", *(case.task for case in splits.training)]
    assert not any(case.task in text for case in splits.validation + splits.test for text in readable)
