"""A team's own agent loop, reached over HTTP."""

from evalplatform.values import JsonObject, Value


class HarnessConfig(Value):
    url: str
    auth: JsonObject | None = None


class FrozenHarness(Value):
    url: str
    secret_id: int | None = None
