"""A project of any size. What people would enter goes through the API; results are stored as the engine stores them."""

import json
import re
from itertools import islice
from random import Random
from typing import NamedTuple

from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from evalplatform import jsontext
from evalplatform.agents.models import Conversation, Feedback
from evalplatform.bulk import insert_rows, overwrite, unparsed
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.teams.access import Actor
from evalplatform.teams.keys import issue_key
from evalplatform.teams.models import Membership, Project, Role
from judging.items import ScoringItem
from judging.judgments import Finding, ItemVerdict, Judged
from judging.rubric import reviewed_columns
from runs.ending import finish_if_done
from runs.engine.scoring import Scored
from runs.models import EndReason, Judgment, Result, Review, Run, Transcript, Work
from runs.review.queues import next_in_sample
from runs.snapshot import RATINGS, RUBRIC
from tests.support.api import Api, spec
from tools.models import Persona

_WORDS = re.findall(r"\w+", "the a my your order refund parcel invoice card account late broken please when café 配送")
_ENDS = {"user_ended": 900, "max_user_turns": 60, "step_limit": 15, "timeout": 10, "model_error": 15}
_COLUMNS = ["id", "run_id", "case_id", "model_index", "trial", "status", "end_reason", "work"]
_USAGE = ["input_tokens", "output_tokens", "tool_calls", "user_turns", "duration_seconds", "model_cost_usd"]


class Size(NamedTuple):
    datasets: int
    cases: int  # in each dataset
    models: int
    trials: int
    others: int  # agents, tools, members, small runs and so on


class Owner:
    """The admin of the project `slug`, which is made if it is new."""

    def __init__(self, slug):
        self.project, _ = Project.objects.get_or_create(slug=slug, name=slug)
        self.user, _ = User.objects.get_or_create(username=slug)
        Membership.objects.get_or_create(project=self.project, user=self.user, role=Role.ADMIN)
        self.actor = Actor(self.user, self.project, Role.ADMIN)
        self.api = Api(issue_key(self.user, self.project, "scale")[1], slug)
        self.client = Client()
        self.client.force_login(self.user)

    def import_cases(self, dataset_id, content):
        file = SimpleUploadedFile("cases.jsonl", content)
        response = self.api.client.post(f"{self.api.base}datasets/{dataset_id}:import", {"file": file})
        assert response.status_code == 200, response.content

    def start(self, name, agent, size, **request):
        models = [spec(f"model-{number}") for number in range(size.models)]
        body = {"displayName": name, "agentId": agent["id"], "models": models, "trials": size.trials}
        cases = {} if "caseIds" in request or "workflow" in request else {"dataset": {"datasetId": agent["datasetId"]}}
        operation = self.api.post(
            "evaluations:run", body | cases | {"judge": spec("judge") | {"ratings": True}} | request
        )
        return Run.objects.get(pk=operation["result"]["evaluation_id"])


def words(random, count):
    return " ".join(random.choices(_WORDS, k=count))


def cases_file(count, seed):
    """Each case has 3 to 7 items, of which the first two are shared with other cases, and 1 to 3 of 60 tags."""
    random = Random(seed)

    def case(number):
        items = [
            {"text": f"Follows rule {random.randrange(20)}", "veto": random.random() < 0.3},
            {"check": {"type": "contains", "value": random.choice(_WORDS)}},
            *({"text": words(random, 10), "weight": random.randint(1, 3)} for _ in range(random.randint(1, 5))),
        ]
        tags = ["support", *(f"topic-{tag}" for tag in random.sample(range(59), random.randint(0, 2)))]
        return {
            "task": f"{number}: {words(random, 35)}",
            "scoringItems": items,
            "tags": tags,
            "metadata": {"n": number},
        }

    return "".join(json.dumps(case(number)) + "\n" for number in range(count)).encode()


def conversation(random):
    """One to five exchanges, each with a tool call: about 2.5 kB."""
    steps = []
    for turn in range(random.randint(1, 5)):
        call = ToolCall.of(f"call_{turn}", "tool_0", {"id": random.randrange(10**6)})
        steps += [
            Message(role="user", content=words(random, 20)),
            Message(role="assistant", tool_calls=(call,)),
            Message(role="tool", content=json.dumps({"notes": words(random, 30)}), tool_call_id=call.id),
            Message(role="assistant", content=words(random, 40)),
        ]
    return [step.stored() for step in steps]


def fill(owner, size):
    """The first agent has three runs of the full size: Baseline, Finished, and In progress, which is 80% done."""
    random, api = Random(1), owner.api
    agent = _add_library(owner, size, random)
    datasets = [
        agent["datasetId"],
        *(api.create("datasets", {"displayName": "More"})["id"] for _ in range(size.datasets - 1)),
    ]
    for seed, dataset_id in enumerate(datasets):
        owner.import_cases(dataset_id, cases_file(size.cases, seed))

    baseline = play(owner.start("Baseline", agent, size._replace(models=1)), random)
    api.post(f"evaluations/{baseline.pk}:pinBaseline")
    first = [case["id"] for case in api.get(f"datasets/{agent['datasetId']}/cases?pageSize=20")["cases"]]
    for number in range(size.others):
        play(owner.start(f"Small {number}", agent, size._replace(trials=1), caseIds=first), random)
    finished = play(owner.start("Finished", agent, size), random, reviews=2 * size.others)
    play(owner.start("In progress", agent, size), random, share=0.8)
    return finished


def _add_library(owner, size, random):
    api, project, agents = owner.api, owner.project, []
    names = ["judge", *(f"model-{number}" for number in range(size.models))]
    models = [{"modelName": name} for name in names]
    for number in range(size.others):
        name = f"Number {number}"
        provider = {"protocol": "openai-chat", "baseUrl": "http://127.0.0.1:9/v1", "apiKey": "unused", "models": models}
        api.create("providers", provider | {"modelType": f"OTHER_{number}" if number else "TEST"})
        tool = api.create(
            "tools", {"displayName": name, "toolName": f"tool_{number}", "parameters": {"type": "object"}}
        )
        lookup = {"type": "lookup", "rows": [], "default": "Found"}
        api.create(f"tools/{tool['id']}/implementations", {"displayName": name, "config": lookup})
        agents.append(
            api.create("agents", {"displayName": name, "systemPrompt": words(random, 300), "toolIds": [tool["id"]]})
        )
        first = f"agents/{agents[0]['id']}"
        api.create(f"{first}/workflows", {"displayName": name, "instructions": words(random, 30)})
        api.create(f"{first}/drafts", {"systemPrompt": words(random, 300)})
        params = {"prompt": words(random, 30), "judgmentScores": {"Yes": 1, "No": 0}, **spec("judge")}
        api.create("evaluators", {"displayName": name, "params": params})
        Persona.objects.create(project=project, display_name=name, description=words(random, 30))
        member = User.objects.create(username=f"{project.slug}-{number}")
        Membership.objects.create(project=project, user=member, role=Role.EDITOR)
        steps = conversation(random)
        chat = Conversation.objects.create(
            project=project, display_name=name, agent_id=agents[0]["id"], messages=steps, message_count=len(steps)
        )
        Feedback.objects.create(conversation=chat, step=4, positive=False)
    return agents[0]


def long_conversations(owner, count, size):
    """A run of `count` results, each with a transcript of `size` characters."""
    agent = owner.api.create("agents", {"displayName": "Talkative"})
    owner.import_cases(agent["datasetId"], cases_file(count, "long"))
    run = play(owner.start("Long", agent, Size(1, count, 1, 1, 0)), Random(2))
    steps = [Message(role="user", content="Go on.").stored(), Message(role="assistant", content="x" * size).stored()]
    Transcript.objects.filter(result__run=run).update(size=size, stored_steps=steps)
    return run


def play(run, random, share=1.0, reviews=0):
    """Gives a `share` of the run's results an outcome, a transcript and judgments, and ends the run if that is all."""
    outcomes = _Outcomes(run, random)
    queued = list(run.results.order_by("pk").values_list(*_COLUMNS[:5])[: round(share * run.total)])
    rows = iter(queued)
    while batch := [outcomes.of(*row) for row in islice(rows, 5000)]:
        results, transcripts, judgments = zip(*batch, strict=True)
        with transaction.atomic():
            insert_rows(Result, [*_COLUMNS, *_USAGE], results, overwrite("id", [*_COLUMNS[5:], *_USAGE]))
            insert_rows(Transcript, ["result_id", "size", "session_id", "state", "stored_steps"], transcripts)
            columns = ["judging_pass_id", "result_id", *Scored._fields]
            insert_rows(Judgment, columns, (row for rows_of_one in judgments for row in rows_of_one))
    Run.objects.filter(pk=run.pk).update(status="running")
    for result_id, index in next_in_sample(run, reviews) if reviews else []:
        Review.objects.create(result_id=result_id, item_index=index, passed=random.random() < 0.8, sampled=True)
    finish_if_done(run)
    return run


class _Outcomes:
    """Texts are drawn from a pool, so that a million results take little time to make."""

    def __init__(self, run, random):
        self.pass_id, self.random, self.case_id = run.current_pass_id, random, None
        self.contents = dict(run.cases.values_list("pk", unparsed("stored_content")))
        self.transcripts = [jsontext.dumps(conversation(random)) for _ in range(min(run.total // 10 + 1, 200))]
        self.verdicts = {
            each: ItemVerdict(passed=each, reason=words(random, 22), steps=[2, 4]) for each in (False, True)
        }
        self.judged = {}

    def of(self, pk, run_id, case_id, model, trial):
        random = self.random
        if case_id != self.case_id:
            self.case_id, self.rubrics = case_id, {}
            self.items = [
                ScoringItem.model_validate(item) for item in json.loads(self.contents[case_id])["scoringItems"]
            ]
            self.chance = Random(self.contents[case_id]).betavariate(2.7, 0.3)  # a case is as hard in every run
        end = EndReason(random.choices(list(_ENDS), _ENDS.values())[0])
        tokens, turns = random.randint(800, 9000), random.randint(1, 5)
        usage = tokens, tokens // 9, turns, turns, random.uniform(2, 40), tokens / 1e6
        steps = random.choice(self.transcripts)
        judgments = [self._rubric(), self._ratings()] if end.status == "completed" else []
        return (
            (pk, run_id, case_id, model, trial, end.status.value, end.value, Work.DONE.value, *usage),
            (pk, len(steps), "", "{}", steps),
            [(self.pass_id, pk, *judgment) for judgment in judgments],
        )

    def _rubric(self):
        if self.random.random() < 0.005:
            return self._scored(RUBRIC, "invalid", lambda: Judged(status="invalid", error="Not JSON.", raw_reply="Hm."))
        marks = tuple(self.random.random() < self.chance for _ in self.items)
        if marks not in self.rubrics:
            verdicts = [self.verdicts[mark] for mark in marks]
            scored = self._scored(RUBRIC, marks, lambda: Judged(status="valid", verdicts=verdicts))
            self.rubrics[marks] = scored._replace(**reviewed_columns(self.items, verdicts, {}))
        return self.rubrics[marks]

    def _ratings(self):
        rated = 4 if self.random.random() < self.chance else self.random.randint(0, 3), self.random.randint(1, 4)

        def judged():
            texts = {"summary": words(self.random, 30), "findings": [Finding(text=words(self.random, 15), step=2)]}
            return Judged(status="valid", correctness=rated[0], efficiency=rated[1], **texts)

        return self._scored(RATINGS, rated, judged)

    def _scored(self, scorer, key, make):
        if (scorer, key) not in self.judged:
            each = make()
            stored = jsontext.dumps(each.stored())
            self.judged[scorer, key] = Scored(scorer, each.status, 0.001, stored, each.correctness, each.efficiency)
        return self.judged[scorer, key]
