import pytest

from evalplatform.llm.errors import FatalError
from evalplatform.llm.outbound import GuardedConnector


@pytest.fixture(autouse=True)
def stray_calls(monkeypatch, model_server):
    """Whatever these tests submit, the product reaches `model_server` alone. Lists what else it tried to reach."""
    resolve, stopped = GuardedConnector._resolve_host, []

    async def fenced(connector, host, port, traces=None):
        if f"http://{host}:{port}" != model_server.url:
            stopped.append(f"{host}:{port}")
            raise FatalError(f"{host} is not the test's own server.")
        return await resolve(connector, host, port, traces)

    monkeypatch.setattr(GuardedConnector, "_resolve_host", fenced)
    return stopped
