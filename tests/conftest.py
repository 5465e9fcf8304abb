import threading

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import settings

from evalplatform.llm.models import Provider
from evalplatform.teams.access import Actor
from evalplatform.teams.keys import issue_key
from evalplatform.teams.models import Membership, Project, Role
from tests.support.api import Api
from tests.support.postgres import postgres, postgres_url  # noqa: F401
from tests.support.servers import ModelServer, Server
from tests.support.work import work_until, work_until_idle

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


class Member:
    """A user with a role, and the three ways they act: `actor`, `client` for the admin, and `api`."""

    def __init__(self, username, project, role):
        self.user = User.objects.create_user(username, password="correct horse")
        Membership.objects.create(project=project, user=self.user, role=role)
        self.actor = Actor(self.user, project, role)
        self.token = issue_key(self.user, project, "tests")[1]
        self.api = Api(self.token, project.slug)
        self.client = Client()
        self.client.force_login(self.user)


@pytest.fixture
def project(db):
    return Project.objects.create(slug="shop", name="Shop")


@pytest.fixture
def admin(project):
    return Member("admin", project, Role.ADMIN)


@pytest.fixture
def editor(project):
    return Member("editor", project, Role.EDITOR)


@pytest.fixture
def viewer(project):
    return Member("viewer", project, Role.VIEWER)


@pytest.fixture
def outsider(db):
    """The admin of another project."""
    return Member("outsider", Project.objects.create(slug="other", name="Other"), Role.ADMIN)


@pytest.fixture
def serve():
    """`serve(script)` starts a Server that lasts for the test."""
    servers = []

    def start(script):
        servers.append(Server(script))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def model_server():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def provider(project, model_server):
    """Lists the models that `spec` names, served by `model_server`."""
    provider = Provider.objects.create(
        project=project, model_type="TEST", protocol="openai-chat", base_url=f"{model_server.url}/v1"
    )
    for name in ("agent", "rival", "judge", "second-judge", "user", "writer"):
        provider.language_models.create(model_name=name)
    return provider


@pytest.fixture
def work(transactional_db):
    """`work()` runs the workers' lanes in this process until nothing is left to do."""
    return work_until_idle


@pytest.fixture
def workers(transactional_db):
    """Keeps the workers' lanes running beside the test."""
    stop = threading.Event()
    thread = threading.Thread(target=work_until, args=[stop.is_set])
    thread.start()
    yield
    stop.set()
    thread.join()
