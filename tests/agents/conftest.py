import pytest

from tests.support.agents import new_agent


@pytest.fixture
def agent(editor):
    return new_agent(editor.api)
