"""A real service that takes the arguments as an HTTP request's body."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from evalplatform import jsontext
from evalplatform.llm.outbound import HttpUrl
from evalplatform.values import JsonObject, Value
from tools import live
from tools.data import json_or_text
from tools.errors import ToolFailure, ToolRefusal
from tools.kinds.base import Answerer, Invocation, LiveConfig

if TYPE_CHECKING:
    from tools.toolbox import ToolSession


class EndpointProtocol(Value):
    type: Literal["http"] = "http"
    method: Literal["POST"] = "POST"


class EndpointConfig(LiveConfig):
    type: Literal["endpoint"]
    endpoint_url: HttpUrl
    protocol: EndpointProtocol = Field(default_factory=EndpointProtocol)

    @property
    def url(self) -> str:
        return self.endpoint_url


class Endpoint(Answerer):
    def configure(self, config: JsonObject) -> None:
        self.config = EndpointConfig.model_validate(config)
        self.may_repeat = self.config.idempotent

    async def answer(self, session: ToolSession, invocation: Invocation) -> Any:
        service = self.config.service("Endpoint", session.id, session.caller.key(self.secret_id))
        service.headers.update({"X-Call-Id": invocation.call_id, "X-Oumi-Call-Id": invocation.call_id})
        body = jsontext.dumps(invocation.arguments).encode()
        try:
            reply = await service.post(session.caller, body, idempotent=self.config.idempotent)
        except live.Unanswered as error:
            raise ToolFailure(f"{self.definition.name}: {error}") from None
        if reply.status >= 400:
            raise ToolRefusal(service.describe(reply))
        return json_or_text(service.text_of(reply))
