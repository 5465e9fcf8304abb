import io
import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import Client

from evalplatform.teams.access import roles_of
from evalplatform.teams.models import Project, Role
from tests.support.api import Api

pytestmark = pytest.mark.django_db

NEW = {"new_password1": "a long new password", "new_password2": "a long new password"}


def command(*arguments):
    return call_command(*arguments, stdout=(output := io.StringIO())) or output.getvalue()


def log_in(username, password, address="127.0.0.1"):
    return Client().post("/admin/login/", {"username": username, "password": password}, REMOTE_ADDR=address)


def test_a_granted_user_has_no_password_until_they_use_their_link_once():
    link = re.search(r"/account/password/\S+", command("grant", "ada", "shop", "admin"))[0]
    assert not User.objects.get().has_usable_password()

    ada = Client()
    assert ada.post(ada.get(link).url, NEW, follow=True).redirect_chain == [("/admin/", 302)]
    assert log_in("ada", "a long new password").status_code == 302
    assert Client().get(link, follow=True).status_code == 404
    assert command("grant", "ada", "shop", "viewer") == "ada has the viewer role in shop.\n"


def test_apikey_prints_a_key_that_follows_its_owners_role():
    command("grant", "ada", "shop", "admin")
    printed = command("apikey", "ada", "shop")
    api = Api(printed.strip(), "shop")

    assert re.fullmatch(r"ep_[\w-]+\n", printed)
    assert api.get("auditEntries")["auditEntries"][0]["via"] == "command line"
    command("grant", "ada", "shop", "viewer")
    api.get("auditEntries", 403)


@pytest.mark.parametrize(
    "arguments",
    [
        ("grant", "two words", "shop", "admin"),
        ("grant", "ada", "not a slug", "admin"),
        ("grant", "ada", "s" * 51, "admin"),
        ("apikey", "ada", "shop"),
        ("group", "support", "--add", "nobody"),
    ],
)
def test_bad_arguments_exit_with_2_and_store_nothing(arguments):
    with pytest.raises(CommandError) as failure:
        command(*arguments)

    assert failure.value.returncode == 2
    assert not User.objects.exists() and not Project.objects.exists()


def test_a_group_gives_its_role_to_the_people_in_it(project, outsider):
    command("grant", "--group", "support", "shop", "editor")

    assert command("group", "support", "--add", "outsider") == "outsider\n"
    assert roles_of(outsider.user)[project.pk] == Role.EDITOR
    command("group", "support", "--remove", "outsider")
    assert project.pk not in roles_of(outsider.user)


def test_changing_a_password_needs_the_old_one_and_a_strong_new_one(viewer):
    def change(**fields):
        return viewer.client.post("/admin/password_change/", {"old_password": "correct horse"} | NEW | fields)

    elsewhere = Client()
    elsewhere.force_login(viewer.user)

    assert "entered incorrectly" in change(old_password="wrong").text
    assert "entirely numeric" in change(new_password1="3141592653589", new_password2="3141592653589").text
    assert change().status_code == 302
    assert log_in("viewer", "a long new password").status_code == 302
    assert elsewhere.get("/admin/").status_code == 302


@pytest.mark.both_databases
def test_five_wrong_passwords_lock_that_name_at_that_address_for_a_while(viewer, editor):
    assert [log_in("viewer", "a wrong guess").status_code for _ in range(5)] == [200, 200, 200, 200, 429]

    assert "Try again in 15 minutes" in log_in("viewer", "correct horse").text
    assert "a wrong guess" not in str(list(AccessAttempt.objects.values()))
    assert log_in("editor", "correct horse").status_code == 302
    assert log_in("viewer", "correct horse", address="127.0.0.2").status_code == 302
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert log_in("viewer", "correct horse").status_code == 302


def test_a_lost_secret_key_costs_only_the_stored_provider_keys(admin, provider, model_server, settings):
    path = f"providers/{provider.pk}"
    admin.api.patch(path, {"apiKey": "sk-before"})
    with pytest.raises(CommandError, match="already has this secret key"):
        command("resetkey", "--yes")
    settings.SECRET_KEY = "another"
    with pytest.raises(CommandError, match="another secret key"):
        command("apikey", "admin", "shop")
    with pytest.raises(CommandError, match="add --yes"):
        command("resetkey")

    assert "to type again: 1." in command("resetkey", "--yes")

    assert command("apikey", "admin", "shop").startswith("ep_")
    assert admin.client.get("/admin/").url.startswith("/admin/login/")
    assert not admin.api.get(path)["hasApiKey"]
    admin.api.post(f"{path}:testConnection")
    assert admin.api.patch(path, {"apiKey": "sk-after"})["hasApiKey"]
    admin.api.post(f"{path}:testConnection")
    assert [call.headers.get("Authorization") for call in model_server.received] == [None, "Bearer sk-after"]
