"""A project with a row of every Owned model. A new model is filled in from its fields, or fails with their name."""

from dataclasses import dataclass

from django.apps import apps
from django.contrib.auth.models import User
from django.db import models, transaction
from django.utils import timezone

from cases.content import CaseContent
from evalplatform.agents.config import AgentConfig, FrozenWorkflow
from evalplatform.agents.models import AgentVersion
from evalplatform.llm import catalog
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.targets import ModelSpec
from evalplatform.teams.access import operator
from evalplatform.teams.models import Membership, Owned, Project, Role, Secret
from evalplatform.teams.vault import keep_secret
from judging.judgments import Finding, ItemVerdict, Judged
from runs.models import FailureAnalysis, Judgment, Proposal, Transcript
from runs.snapshot import Scoring, Snapshot, evaluator_scorer

MARKUP = "'\"><img src=x>"
CANARY = "sk-canary-0f3a9c71"


@dataclass
class Samples:
    """Every row has the id `pk`, or one just above it where a model has a second state. Every text has `marker`."""

    pk: int
    marker: str
    url: str

    @transaction.atomic  # rows point at each other, and foreign keys are checked at the end
    def __post_init__(self):
        self.text = self.marker + MARKUP
        self.project = Project.objects.create(pk=self.pk, slug=f"project-{self.pk}", name=self.text)
        self.owner = User.objects.create_user(f"{self.marker}-owner", pk=self.pk)
        self.spec = {"modelIdentifier": {"modelType": self.text, "modelName": self.text}}
        self.rows = {Project: [self.project]}
        self._add_library()
        self._add_agent()
        self._add_run()
        self._add_evolution()
        for model in owned_models():
            if model not in self.rows:
                self.add(model._meta.label)
        for model, rows in self.rows.items():
            for field in model._meta.many_to_many:
                for row in rows:
                    getattr(row, field.name).add(self.pk)

    def add(self, label, **values):
        model = apps.get_model(label)
        rows = self.rows.setdefault(model, [])
        for field in model._meta.concrete_fields:
            if not (field.primary_key or field.name in values) and (value := self._value(field)) is not None:
                values[field.attname] = value
        rows.append(model.objects.create(pk=self.pk + len(rows), **values))
        return rows[-1]

    def _value(self, field):
        if field.is_relation:
            return self.pk if field.related_model is User or issubclass(field.related_model, Owned) else None
        if field.has_default() or field.null or (field.has_db_default() and field.choices):
            return None
        if field.choices:
            return field.choices[0][0]
        if isinstance(field, (models.CharField, models.TextField)):
            return self.url if "url" in field.name else self.text[: field.max_length]
        if isinstance(field, models.DateTimeField):
            return timezone.now()
        if isinstance(field, (models.IntegerField, models.FloatField, models.BooleanField)):
            return None if field.has_db_default() else 1
        raise AssertionError(f"Give {field} a value in {__name__}.")

    def _add_library(self):
        text = self.text
        self.add("teams.Membership", group=None, role=Role.ADMIN)
        self.add("teams.ApiKey")
        secret = self.add("teams.Secret")
        keep_secret(self.project, Secret.objects.get(pk=secret.pk), self.url, CANARY, "")
        self.add("llm.Provider")
        self.add("llm.LanguageModel")
        self.target = catalog.resolve(operator(self.project), ModelSpec.model_validate(self.spec), "")
        self.add("tools.StoreDocument", content={text: {text: {text: text}}})
        parameters = {"type": "object", "properties": {text: {"type": "string", "description": text}}}
        self.tool = self.add("tools.Tool", tool_name=self.marker, parameters=parameters)
        endpoint = {"type": "endpoint", "endpointUrl": self.url, "auth": {"type": "apiKey"}}
        self.add("tools.ToolImplementation", kind="endpoint", stored_config=endpoint, store=None)
        self.evaluator = self.add("judging.Evaluator", judgment_scores={text: 1, "no": 0}, stored_judge=self.spec)
        self.content = CaseContent.model_validate(
            {
                "messages": [{"role": "user", "content": text}],
                "scoringItems": [{"text": text}],
                "persona": text,
                "metadata": {text: text},
            }
        )
        self.add("cases.Case", stored_content=self.content.stored())
        self.steps = [
            Message(role="user", content=text).stored(),
            Message(role="assistant", content=text, tool_calls=(ToolCall.of(text, text, {text: text}),)).stored(),
            Message(role="tool", content=text, tool_call_id=text).stored(),
            Message(role="assistant", content=text).stored(),
        ]

    def _add_agent(self):
        workflow = FrozenWorkflow(id=self.pk, display_name=self.text, instructions=self.text)
        config = AgentConfig(system_prompt=self.text, tools=[self.tool.freeze()], workflows=[workflow])
        self.add("agents.AgentVersion", number=1, base=None, stored_config=config.stored())
        self.add("agents.AgentVersion", stored_config=config.stored() | {"systemPrompt": f"New {self.text}"})
        self.add("agents.Conversation", messages=self.steps, message_count=4, metadata={self.text: self.text})
        self.add("agents.Feedback", step=4, positive=False)
        self.add("cases.Candidate", stored_row={"task": self.text, "scoringItems": [{"text": self.text}]})

    def _add_run(self):
        text, evaluator = self.text, self.evaluator.freeze(operator(self.project))
        snapshot = Snapshot(system_prompt=text, models=[self.target], tools=[self.tool.freeze()])
        scoring = Scoring(judge=self.target, instructions=text, ratings=True, evaluators=[evaluator])
        self.add("operations.Operation", handler="", status="completed", result_url="")
        running = self.add("operations.Operation", handler="", status="running", result_url="")
        frozen = {"stored_snapshot": snapshot.stored(), "total": 1, "warnings": [text]}
        request = {"models": [self.spec], "judge": self.spec, "agentId": self.pk}
        finished = self.add("runs.Run", status="completed", stored_request=request, **frozen)
        unfinished = self.add("runs.Run", status="running", operation=running, current_pass=None, **frozen)
        self.add("runs.JudgingPass", run=finished, stored_scoring=scoring.stored())
        unfinished.current_pass = self.add("runs.JudgingPass", run=unfinished, stored_scoring=scoring.stored())
        unfinished.save()
        self.add("runs.RunCase", stored_content=self.content.stored(), tags=[text])
        result = self.add("runs.Result", model_index=0, trial=0, status="completed", end_reason="answered", work=0)
        Transcript.objects.create(result=result, size=1, stored_steps=self.steps)
        judged = Judged(
            status="valid",
            verdicts=[ItemVerdict(passed=False, reason=text, steps=[2])],
            correctness=1,
            efficiency=1,
            summary=text,
            findings=[Finding(text=text, step=2)],
            label=text,
            reason=text,
        )
        for scorer in ("rubric", "ratings", evaluator_scorer(evaluator)):
            figures = {"score": 0, "passed": False, "marks": "0", "correctness": 1, "efficiency": 1}
            Judgment.objects.create(
                judging_pass_id=self.pk,
                result=result,
                scorer=scorer,
                status="valid",
                stored_judged=judged.stored(),
                **figures,
            )
        self.add("runs.Review", item_index=0, passed=False)

    def _add_evolution(self):
        text, draft = self.text, self.rows[AgentVersion][1]
        modes = [{"name": text, "description": text, "change": text, "resultIds": [self.pk], "feedbackIds": []}]
        FailureAnalysis.objects.create(run_id=self.pk, revision=0, model_label=text, note=text, modes=modes)
        Proposal.objects.create(version=draft, model_label=text, note=text)
        repeats = [{"kind": "task", "text": text, "caseId": self.pk}]
        findings = {"testedModel": text, "sets": {"heldOut": {"note": text}}, "repeats": repeats}
        self.add("runs.DraftCheck", draft=draft, stored_findings=findings)
        progress = {"model": text, "rounds": [{"number": 1, "failures": 1, "rationale": text}], "endedBecause": text}
        self.add("runs.Improvement", draft=draft, stored_progress=progress)

    def add_member(self, name, role):
        user = User.objects.create_user(f"{self.marker}-{name}")
        Membership.objects.create(project=self.project, user=user, role=role)
        return user


def owned_models():
    return [model for model in apps.get_models() if issubclass(model, Owned)]
