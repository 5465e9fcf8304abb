import re

import pytest

from evalplatform.agents.models import Agent
from evalplatform.operations.models import Operation
from evalplatform.teams.models import ApiKey, Role, Secret
from evalplatform.teams.vault import keep_secret, reveal
from tests.support.api import Api

pytestmark = pytest.mark.both_databases

KEYS = "/admin/teams/apikey/"


def new_key(member, role):
    page = member.client.post(f"{KEYS}add/", {"name": "Nightly", "role": role})
    assert "no-store" in page.headers["Cache-Control"]
    return re.search(r"ep_[\w-]{43}", page.text)[0]


def test_a_key_is_shown_once_and_works_until_it_is_revoked(viewer):
    token = new_key(viewer, Role.VIEWER)
    key, api = ApiKey.objects.get(name="Nightly"), Api(token, "shop")

    assert token not in viewer.client.get(KEYS).text + str(api.get("apiKeys")) + str(vars(key))
    viewer.client.post(key.page_url("revoke"))
    api.get("apiKeys", 401)


def test_a_key_can_be_weaker_than_its_owner(admin):
    weak = Api(new_key(admin, Role.VIEWER), "shop")

    weak.get("auditEntries", 403)
    weak.delete(f"apiKeys/{ApiKey.objects.get(name='tests').pk}", 403)
    weak.delete(f"apiKeys/{ApiKey.objects.get(name='Nightly').pk}")


def test_only_admins_see_and_revoke_the_keys_of_others(admin, editor, viewer):
    key = ApiKey.objects.get(user=viewer.user)

    assert key.prefix not in editor.client.get(KEYS).text
    assert editor.client.post(key.page_url("revoke")).status_code == 404
    editor.api.get(f"apiKeys/{key.pk}", 404)
    assert key.prefix in admin.client.get(KEYS).text
    admin.client.post(key.page_url("revoke"))
    viewer.api.get("apiKeys", 401)


def test_a_deactivated_account_loses_its_keys_and_sessions(editor):
    editor.user.is_active = False
    editor.user.save()

    editor.api.get("members", 401)
    assert editor.client.get(KEYS).url.startswith("/admin/login/")


def test_a_secret_is_deleted_with_the_last_thing_that_needs_it(
    project, admin, provider, django_capture_on_commit_callbacks
):
    def left_after_a_change():
        with django_capture_on_commit_callbacks(execute=True):
            admin.actor.audit("changed", project)
        return list(reveal(Secret.objects.values_list("pk", flat=True)).values())

    provider.secret = keep_secret(project, None, provider.base_url, "in-use", "apiKey")
    provider.save()
    version = Agent.objects.create(project=project).versions.create(stored_config={})
    version.secrets.add(provider.secret)
    keep_secret(project, None, provider.base_url, "dropped", "apiKey")
    assert left_after_a_change() == ["in-use"]

    provider.delete()
    assert left_after_a_change() == ["in-use"]

    waiting = Operation.objects.create(project=project, handler="some.work")
    version.delete()
    assert left_after_a_change() == ["in-use"]

    waiting.stop()
    assert left_after_a_change() == []
