"""What the forms that start a run share. They only build a RunRequest: the planner holds every rule."""

import hashlib
import uuid
from functools import cached_property
from typing import Any, NamedTuple

from django import forms

from evalplatform import limits
from evalplatform.admin.forms import ActorForm
from evalplatform.fields import TextFormField
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject
from judging.models import Evaluator
from runs.admin.model_field import RunModelField
from runs.planning import IMPLEMENTATIONS, USER_MODEL
from runs.request import DEFAULT_PARALLEL_RUNS, RunRequest
from tools.models import Tool, ToolImplementation

_AGENTIC = "agenticInferenceConfig"
# A folded section opens when one of its fields has an error, or when its first has a value.
_SECTIONS = {
    "tools": ["implementations"],
    "user": ["user_model", "max_user_turns"],
    "harness": ["harness_url", "harness_token", "harness_header"],
}


class ToolChoices(NamedTuple):
    tool: Tool
    implementations: list[tuple[ToolImplementation, bool]]  # each with whether it is checked


def instructions_field() -> forms.Field:
    return TextFormField(
        label="Additional judge instructions",
        help_text="Optional. Say what a good result looks like. Only the judge reads this.",
        required=False,
        widget=forms.Textarea(attrs={"rows": 3}),
    )


def ratings_field() -> forms.Field:
    return forms.BooleanField(label="Rate correctness and efficiency", required=False)


def _count(label: str, most: int, help_text: str, **attrs: Any) -> forms.IntegerField:
    widget = forms.NumberInput(attrs={"min": 1, "max": most, **attrs})
    return forms.IntegerField(label=label, help_text=help_text, required=False, widget=widget)


def _given(values: JsonObject) -> JsonObject:
    return {name: value for name, value in values.items() if value is not None}


class StartForm(ActorForm):
    """A subclass says what is run. `earlier` fills the form in from another run's request."""

    nonce = forms.CharField(widget=forms.HiddenInput, initial=lambda: uuid.uuid4().hex)
    display_name = forms.CharField(
        label="Name",
        help_text="Left empty, it is named after what it runs.",
        required=False,
        widget=forms.TextInput(attrs={"maxlength": limits.NAME_LENGTH}),
    )
    instructions = instructions_field()
    failure_modes = forms.BooleanField(label="Group the failures into failure modes afterwards", required=False)

    max_user_turns = _count("Max user turns", limits.USER_TURNS, "The first message counts. Fewer turns cost less.")
    user_without_tools = forms.BooleanField(label="Take turns even when the run has no tools", required=False)

    harness_url = forms.CharField(label="Harness URL", required=False)
    harness_auth = forms.BooleanField(label="It needs a token", required=False)
    harness_token = forms.CharField(
        label="Token", required=False, widget=forms.PasswordInput(attrs={"autocomplete": "new-password"})
    )
    harness_header = forms.CharField(
        label="Header", help_text="Left empty, it is sent as Authorization: Bearer.", required=False
    )

    trials = _count("Trials", limits.TRIALS_PER_RUN, "Repeats show how steady a model is.")
    parallel_runs = _count(
        "Parallel runs",
        limits.PARALLEL_RUNS,
        f"{DEFAULT_PARALLEL_RUNS} by default, or 1 with live tools or a harness.",
        placeholder="Automatic",
    )
    timeout_seconds = forms.FloatField(
        label="Run timeout (seconds)",
        help_text="For each conversation.",
        required=False,
        widget=forms.NumberInput(attrs={"min": 1, "max": limits.TIMEOUT_SECONDS}),
    )
    max_steps = _count("Max steps", limits.STEPS, "In a row, without a reply to the user.")
    budget_usd = forms.FloatField(
        label="Budget (US dollars)",
        help_text="The run stops once it has spent this.",
        required=False,
        widget=forms.NumberInput(attrs={"min": 0, "placeholder": "None"}),
    )

    def __init__(self, actor: Actor, data: Any = None, *, earlier: RunRequest | None = None, **initial: Any) -> None:
        self.earlier = earlier or RunRequest()
        super().__init__(actor, data, initial=self.initial_from(self.earlier) | initial)

    def initial_from(self, request: RunRequest) -> JsonObject:
        agentic, judge = request.agentic_inference_config, request.judge
        harness = agentic.harness
        return {
            **{f"model_{row}": spec for row, spec in enumerate(request.models)},
            "display_name": request.display_name,
            "judge": judge and judge.model,
            "instructions": judge and judge.instructions,
            "ratings": judge and judge.ratings,
            "evaluators": [choice.evaluator_id for choice in request.evaluators],
            "failure_modes": request.generate_failure_modes,
            "implementations": [choice.tool_implementation_id for choice in agentic.tool_implementations],
            "user_model": agentic.user_model_spec,
            "max_user_turns": agentic.max_user_turns,
            "user_without_tools": agentic.simulate_user_without_tools,
            "harness_url": harness and harness.url,
            "harness_auth": bool(harness and harness.auth),
            "harness_header": harness and harness.auth and harness.auth.header_name,
            "trials": request.trials,
            "parallel_runs": request.parallel_runs,
            "timeout_seconds": f"{request.timeout_seconds:.9g}",
            "max_steps": agentic.max_steps,
            "budget_usd": request.budget_usd,
        }

    def prepare_fields(self) -> None:
        actor = self.actor
        last = max((row for row in range(limits.MODELS_PER_RUN) if self._has_row(row)), default=0)
        self.model_rows = [f"model_{row}" for row in range(last + 1)]
        for number, name in enumerate(self.model_rows, 1):
            self.fields[name] = RunModelField(actor, f"Model {number}", "Choose a model")
        self.fields["judge"] = RunModelField(actor, "Judge", "Choose a judge", help_text="Use your strongest model.")
        self.fields["user_model"] = RunModelField(
            actor, "Model that plays the user", "None", only={"can_play_user": True}
        )
        self.fields["evaluators"] = forms.ModelMultipleChoiceField(
            actor.visible(Evaluator).order_by("display_name", "pk").only("display_name"),
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )
        self.implementations = actor.visible(ToolImplementation).only("tool", "display_name", "kind")
        self.fields["implementations"] = forms.ModelMultipleChoiceField(self.implementations, required=False)

    def _has_row(self, row: int) -> bool:
        return f"model_{row}_0" in self.data or f"model_{row}" in self.initial

    def clean(self) -> None:
        values = self.cleaned_data
        if values.get("harness_url") and values["harness_auth"] and not values.get("harness_token"):
            self.add_error("harness_token", "Type the token. It is never shown again, so it is not filled in.")

    def subject(self) -> JsonObject:
        """The part of the request that says what is run."""
        raise NotImplementedError

    def request(self) -> RunRequest:
        """Raises Refused."""
        values = self.cleaned_data
        judge = values["judge"] and values["judge"] | {
            "instructions": values["instructions"],
            "ratings": values.get("ratings", False),
        }
        return RunRequest.parse(
            {
                **self.subject(),
                "displayName": values["display_name"] or None,
                "models": [values[name] for name in self._chosen_rows()],
                "judge": judge,
                "evaluators": [{"evaluatorId": evaluator.pk} for evaluator in values["evaluators"]],
                "generateFailureModes": values["failure_modes"],
                _AGENTIC: self._agentic(),
                "trials": values["trials"],
                "parallelRuns": values["parallel_runs"],
                "timeoutSeconds": values["timeout_seconds"],
                "budgetUsd": values["budget_usd"],
            }
        )

    def _agentic(self) -> JsonObject:
        values = self.cleaned_data
        auth = {"token": values["harness_token"], "headerName": values["harness_header"] or None}
        harness = {"url": values["harness_url"], "auth": auth if values["harness_auth"] else None}
        return _given(
            {
                "toolImplementations": [{"toolImplementationId": each.pk} for each in values["implementations"]],
                "userModelSpec": values["user_model"],
                "maxUserTurns": values["max_user_turns"],
                "maxSteps": values["max_steps"],
                "simulateUserWithoutTools": values["user_without_tools"],
                "harness": harness if values["harness_url"] else None,
            }
        )

    def _chosen_rows(self) -> list[str]:
        return [name for name in self.model_rows if self.cleaned_data.get(name)]

    def idempotency_key(self, request: RunRequest) -> str:
        """The same for a second click, but not after going back and changing something."""
        return hashlib.sha256((self.cleaned_data["nonce"] + request.model_dump_json()).encode()).hexdigest()

    def refusal_fields(self) -> dict[str, str]:
        """The form's field for each of the request's."""
        return {
            **{f"models.{index}": name for index, name in enumerate(self._chosen_rows())},
            "models": "model_0",
            "displayName": "display_name",
            "judge": "judge",
            "evaluators": "evaluators",
            IMPLEMENTATIONS: "implementations",
            USER_MODEL: "user_model",
            f"{_AGENTIC}.maxUserTurns": "max_user_turns",
            f"{_AGENTIC}.maxSteps": "max_steps",
            f"{_AGENTIC}.harness.auth.token": "harness_token",
            f"{_AGENTIC}.harness.auth": "harness_header",
            f"{_AGENTIC}.harness": "harness_url",
            "trials": "trials",
            "parallelRuns": "parallel_runs",
            "timeoutSeconds": "timeout_seconds",
            "budgetUsd": "budget_usd",
        }

    def names_a_model(self) -> bool:
        return bool(self._chosen_rows())

    def model_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.model_rows]

    @cached_property
    def tools(self) -> list[ToolChoices]:
        checked = set(map(str, self["implementations"].value() or []))
        tools = self.actor.visible(Tool).defer("parameters").order_by("display_name", "pk")
        choices = {tool.pk: ToolChoices(tool, []) for tool in tools}
        for each in self.implementations.order_by("pk"):
            choices[each.tool_id].implementations.append((each, str(each.pk) in checked))
        return list(choices.values())

    @cached_property
    def unfolded(self) -> dict[str, bool]:
        def has_value(name: str) -> bool:
            value = self[name].value()
            return any(value) if isinstance(value, list) else bool(value)

        return {
            section: has_value(names[0]) or any(name in self.errors for name in names)
            for section, names in _SECTIONS.items()
        }
