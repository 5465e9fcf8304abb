"""The options of `evalplatform run`, and the API request that they amount to."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field

from evalplatform import jsontext
from evalplatform.errors import Refused
from evalplatform.llm.targets import ReasoningLevel
from evalplatform.values import Id, JsonObject, Value
from judging.statistics.verdicts import DEFAULT_MARGIN


def add_arguments(parser: ArgumentParser) -> None:
    what = parser.add_argument_group("what to run").add_argument
    what("file", nargs="?", metavar="FILE", help="cases as JSON Lines, JSON, YAML, CSV, TSV or XLSX")
    what("--dataset", metavar="ID", help="a stored dataset, in place of FILE")
    what("--agent", metavar="ID", help="a stored agent, whose production version is evaluated")
    what("--system-prompt", metavar="FILE", help="the system prompt, in place of --agent")
    what("--config", metavar="FILE", help="tools, stores, evaluators and other settings, as JSON in the API's shape")
    what("--name", help="the run's name")
    what("--project", metavar="SLUG", help='the project that holds the run (default: "default")')
    what("--server", metavar="URL", help="run on this server, with the key in EVALPLATFORM_API_KEY")

    models = parser.add_argument_group("models").add_argument
    models("--model", action="append", metavar="PREFIX/NAME", help="openai/, anthropic/ or gemini/; may be repeated")
    models("--judge", metavar="PREFIX/NAME")
    models("--user-model", metavar="PREFIX/NAME", help="plays the user")
    models("--reasoning", metavar="LEVEL", help="the tested models' reasoning level")
    models("--base-url", metavar="URL", help="for every model of the first tested model's vendor")
    models("--judge-base-url", metavar="URL", help="for the judge, when it is elsewhere")

    how = parser.add_argument_group("how to run").add_argument
    how("--parallel", metavar="N")
    how("--trials", metavar="N")
    how("--timeout", metavar="SECONDS", help="for each conversation")
    how("--budget", metavar="USD")
    how("--ratings", action="store_true", help="also rate correctness and efficiency")

    gate = parser.add_argument_group("the gate").add_argument
    gate("--fail-under", metavar="SCORE", help="fail if any model averages less")
    gate("--baseline", metavar="ID", help='an earlier evaluation to compare with, or "pinned" for the agent\'s own')
    gate("--metric", help="rubric, ratings or an evaluator's name")
    gate("--margin", metavar="POINTS", help=f"the drop that still counts as no worse (default: {DEFAULT_MARGIN:g})")
    gate("--allow-inconclusive", action="store_true", help="pass when there are merely too few cases to tell")

    output = parser.add_argument_group("output").add_argument
    output("--json", action="store_true", help="print the evaluation object")
    output("--junit", metavar="FILE")
    output("--summary", metavar="FILE", help="append a Markdown summary")


class RunOptions(Value):
    file: Path | None = None
    dataset: Id | None = None
    agent: Id | None = None
    system_prompt: Path | None = None
    config: Path | None = None
    name: str | None = None
    project: str = "default"
    server: str | None = None
    model: list[str] = Field(default_factory=list)
    judge: str | None = None
    user_model: str | None = None
    reasoning: ReasoningLevel | None = None
    base_url: str | None = None
    judge_base_url: str | None = None
    parallel: int | None = None
    trials: int | None = None
    timeout: float | None = None
    budget: float | None = None
    ratings: bool = False
    fail_under: float | None = Field(None, ge=0, le=100)
    baseline: str | None = Field(None, pattern=r"^([1-9][0-9]{0,17}|pinned)$")
    metric: str | None = None
    margin: float = Field(DEFAULT_MARGIN, ge=0, le=100)
    allow_inconclusive: bool = False
    json_output: bool = Field(False, alias="json")
    junit: Path | None = None
    summary: Path | None = None

    @classmethod
    def of(cls, parsed: dict[str, Any]) -> RunOptions:
        names = {*cls.model_fields, "json"}
        try:
            options = cls.parse({name: value for name, value in parsed.items() if name in names and value is not None})
        except Refused as refusal:
            problems = [f"--{field.replace('_', '-')}: {message}" for field, message in refusal.problems]
            raise Refused("; ".join(problems)) from None
        options._check()
        return options

    def request(self, identify: Callable[[str], JsonObject]) -> JsonObject:
        """The config file with the options laid over it. `identify` turns PREFIX/NAME into a model identifier."""
        body = read_json(self.config) if self.config else {}
        if not isinstance(body, dict):
            raise Refused(f"{self.config} must hold a JSON object.")

        def lay_over(name: str, **fields: Any) -> None:
            if not isinstance(current := body.get(name) or {}, dict):
                raise Refused(f"In {self.config}, {name} must be an object.")
            body[name] = current | fields

        if self.judge:
            lay_over("judge", modelIdentifier=identify(self.judge))
        if self.ratings:
            if not body.get("judge"):
                raise Refused("--ratings needs a --judge.")
            lay_over("judge", ratings=True)
        if self.user_model:
            lay_over("agenticInferenceConfig", userModelSpec={"modelIdentifier": identify(self.user_model)})
        if self.model:
            lay_over("inferenceConfig", **({"reasoningLevel": self.reasoning} if self.reasoning else {}))
            settings = body.pop("inferenceConfig")
            body.pop("modelIdentifier", None)
            body["models"] = [{"modelIdentifier": identify(name), "inferenceConfig": settings} for name in self.model]
        given = {
            "dataset": self.dataset and {"datasetId": self.dataset},
            "agentId": self.agent,
            "displayName": self.name,
            "parallelRuns": self.parallel,
            "trials": self.trials,
            "timeoutSeconds": self.timeout,
            "budgetUsd": self.budget,
        }
        return body | {name: value for name, value in given.items() if value is not None}

    def _check(self) -> None:
        if not (self.file or self.dataset or self.config):
            raise Refused("Name a FILE of cases, or a stored --dataset.")
        if self.file and self.dataset:
            raise Refused("Give a FILE or --dataset, not both.")
        if self.reasoning and not self.model:
            raise Refused("--reasoning needs a --model. A config's own models take it as inferenceConfig.")
        if self.system_prompt and self.agent:
            raise Refused("An agent has its own system prompt. Give --agent or --system-prompt, not both.")
        if self.server and (self.file or self.system_prompt or self.base_url or self.judge_base_url):
            raise Refused("A --server uses its own datasets, agents and providers, so it takes no FILE, prompt or URL.")
        for report in filter(None, (self.junit, self.summary)):
            if report.is_dir() or not report.parent.is_dir():
                raise Refused(f"Cannot write {report}: name a file in a folder that exists.")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refused(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return jsontext.loads(read_text(path))
    except ValueError as error:
        raise Refused(f"{path} is not valid JSON: {error}") from None
