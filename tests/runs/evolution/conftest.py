import pytest

from tests.support.evolution import Courier


@pytest.fixture
def courier(work, editor, provider, model_server):
    return Courier(editor.api, model_server, work)


@pytest.fixture
def priced(provider):
    """Every call costs one cent: the scripted server always reports 100 tokens in."""
    provider.language_models.update(price={"input": 100, "output": 0})
