"""Fixed answers: the row whose input equals the arguments."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from evalplatform.errors import Refused
from evalplatform.jsontext import canonical
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject, Value
from tools.data import REPLY_LIMIT, too_large
from tools.errors import ToolRefusal
from tools.kinds.base import Answerer, Invocation, KindConfig

if TYPE_CHECKING:
    from tools.models import ToolImplementation
    from tools.toolbox import ToolSession


class LookupRow(Value):
    input: JsonObject
    output: Any


class LookupConfig(KindConfig):
    type: Literal["lookup"]
    rows: list[LookupRow] = Field(default_factory=list)
    default: Any = None

    def attach(self, actor: Actor, implementation: ToolImplementation) -> None:
        if too_large(self.default):
            raise Refused(f"The default answer is too large: {REPLY_LIMIT}.", "config.default")
        first_with: dict[Hashable, int] = {}
        for index, row in enumerate(self.rows):
            if too_large(row.output):
                raise Refused(f"Row {index + 1} is too large: {REPLY_LIMIT}.", f"config.rows.{index}.output")
            first = first_with.setdefault(canonical(row.input), index)
            if canonical(self.rows[first].output) != canonical(row.output):
                message = f"Rows {first + 1} and {index + 1} give different answers for the same arguments."
                raise Refused(message, f"config.rows.{index}.input")


class Lookup(Answerer):
    def configure(self, config: JsonObject) -> None:
        table = LookupConfig.model_validate(config)
        self.outputs = {canonical(row.input): row.output for row in table.rows}
        self.default = table.default

    async def answer(self, session: ToolSession, invocation: Invocation) -> Any:
        if (key := canonical(invocation.arguments)) in self.outputs:
            return self.outputs[key]
        if self.default is None:
            raise ToolRefusal("Nothing was found for these arguments.")
        return self.default
