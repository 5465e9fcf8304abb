"""A courier's agent whose answers depend on its system prompt, and writers that react to the evidence they are sent."""

import json

from tests.support.agents import new_agent
from tests.support.api import spec

PROMPT = "You work for a courier."
RULE = "Always give the tracking code."
CODE = {"check": {"type": "contains", "value": "TRK"}}


def task(number):
    return f"Where is parcel number {number} now?"


def courier(body):
    """Gives the code when a rule says so, or when its prompt holds the very task."""
    prompt, asked = (message["content"] for message in body["messages"][:2])
    return "It is on its way, under TRK7." if RULE in prompt or asked in prompt else "It is on its way."


def document(body):
    return json.loads(body["messages"][1]["content"])


def tasks_shown(body):
    return [exhibit["conversation"][0]["text"] for exhibit in document(body)["evidence"]]


def grouping(body, **more):
    ids = [exhibit["id"] for exhibit in document(body)["evidence"]]
    return {"failureModes": [{"name": "No code", "description": "It gives no code.", "evidence": ids, **more}]}


def adding(text, body, part="system prompt"):
    edit = {"part": part, "newText": f"{document(body)['agent'][part]}\n{text}"}
    return grouping(body, change="Asks for it.", parts=[part]) | {"edits": [edit], "rationale": f"Adds: {text[:30]}"}


def generaliser(body):
    return adding(RULE, body)


def memoriser(body):
    return adding("\n".join(f"Asked “{each}”, give a code." for each in tasks_shown(body)), body)


class Courier:
    """The agent, driven through the API. `work` runs the workers until they are idle."""

    def __init__(self, api, server, work, **fields):
        self.api, self.server, self.work = api, server, work
        self.agent = new_agent(api, systemPrompt=PROMPT, **fields)
        self.id, self.path = self.agent["id"], self.agent["path"]
        server.scripts |= {"agent": courier, "writer": generaliser}

    def add_cases(self, *cases):
        for case in cases:
            row = case if isinstance(case, dict) else {"task": task(case)}
            self.api.create(f"datasets/{self.agent['datasetId']}/cases", {"scoringItems": [CODE], **row})

    def finish(self, operation):
        self.work()
        return self.api.get(f"operations/{operation['id']}")

    def start_evaluation(self, **settings):
        cases = {} if "workflow" in settings else {"dataset": {"datasetId": self.agent["datasetId"]}}
        return self.api.post("evaluations:run", {"agentId": self.id, "models": [spec("agent")], **cases, **settings})

    def evaluate(self, **settings):
        return self.finish(self.start_evaluation(**settings))["result"]["evaluation_id"]

    def results(self, run_id):
        return [item["id"] for item in self.api.get(f"evaluations/{run_id}/dataitems?view=basic")["dataitems"]]

    def start(self, verb, status=200, **body):
        return self.api.post(f"{self.path}:{verb}", {"model": spec("writer"), **body}, status)

    def evolve(self, **evidence):
        operation = self.finish(self.start("evolve", **evidence))
        assert operation["status"] == "completed", operation["error"]
        return f"{self.path}/drafts/{operation['result']['draftId']}"

    def write_draft(self, **fields):
        return f"{self.path}/drafts/{self.api.create(f'{self.path}/drafts', fields)['id']}"

    def check(self, draft, **settings):
        operation = self.finish(self.api.post(f"{draft}:check", settings))
        return self.api.get(f"{self.path}/checks/{operation['result']['checkId']}")

    def improve(self, **settings):
        return self.improvement(self.finish(self.start("improve", **settings)))

    def improvement(self, operation):
        return self.api.get(f"{self.path}/improvements/{operation['result']['improvementId']}")

    def calls(self, model="agent"):
        return len(self.server.requests_to(model))

    def sent_to_writer(self):
        return json.dumps(self.server.requests_to("writer"), ensure_ascii=False)

    def tasks_of(self, verdict):
        items = self.api.get(f"evaluations/{verdict['comparison']['candidate']['evaluationId']}/dataitems")["dataitems"]
        return {item["conversation"]["messages"][1]["content"] for item in items}
