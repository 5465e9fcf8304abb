import pytest

from cases import library
from cases.rows import CaseRow
from evalplatform.agents.versions import create_agent


@pytest.fixture
def dataset(editor):
    return library.create_dataset(editor.actor, "Support", [])


@pytest.fixture
def add(admin):
    """`add(dataset, row, …)` stores cases given in the API's shape."""
    return lambda dataset, *rows: library.add_cases(admin.actor, dataset, [CaseRow.parse(row) for row in rows])


@pytest.fixture
def reserved(admin):
    """The dataset of an agent whose only named editor is the admin."""
    agent = create_agent(admin.actor, "Billing", "", [])
    agent.editors.add(admin.user)
    return library.dataset_of(agent)
