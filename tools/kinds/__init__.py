"""The kinds of implementation, by the `type` in their config."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from tools.kinds.base import Answerer, KindConfig
from tools.kinds.endpoint import Endpoint, EndpointConfig
from tools.kinds.interactive import Interactive, InteractiveConfig
from tools.kinds.lookup import Lookup, LookupConfig
from tools.kinds.mcp import Mcp, McpConfig
from tools.kinds.simulated import Simulated, SimulatedConfig
from tools.kinds.store import StoreConfig, StoreTool


class Kind(NamedTuple):
    config: type[KindConfig]
    answerer: type[Answerer]
    label: str
    summary: str

    @property
    def live(self) -> bool:
        return self.config.live


KINDS = {
    "lookup": Kind(LookupConfig, Lookup, "Lookup table", "Fixed answers for the arguments that you list."),
    "store": Kind(StoreConfig, StoreTool, "Store", "Reads or changes each conversation's own copy of your data."),
    "simulated": Kind(SimulatedConfig, Simulated, "Simulated", "A model plays the tool and makes up the answers."),
    "interactive": Kind(InteractiveConfig, Interactive, "Interactive", "The simulated user answers the call."),
    "endpoint": Kind(EndpointConfig, Endpoint, "HTTP endpoint", "Sends the arguments to a real service of yours."),
    "mcp": Kind(McpConfig, Mcp, "MCP server", "Calls the tool on a real MCP server."),
}


def _by_type(data: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    # Left to pydantic, the path of a wrong field would hold the type too: "config.lookup.rows".
    if isinstance(data, dict) and isinstance(name := data.get("type"), str) and name in KINDS:
        return KINDS[name].config.model_validate(data)
    return validate(data)


Config = Annotated[
    LookupConfig | StoreConfig | SimulatedConfig | InteractiveConfig | EndpointConfig | McpConfig,
    Field(discriminator="type"),
    WrapValidator(_by_type),
]
