import os
import subprocess
import sys

import pytest
from django.test import Client

from evalplatform import limits
from evalplatform.operations.admin import OperationAdmin


@pytest.mark.parametrize("path", ["/admin/login/", "/v1/docs", "/no-such-page"])
def test_every_page_forbids_inline_and_foreign_script(client, db, path):
    policy = client.get(path).headers["Content-Security-Policy"]

    assert "default-src 'self';" in policy
    assert "script-src 'self' 'unsafe-eval';" in policy


@pytest.mark.parametrize("path", ["/admin/cases/dataset/add/", "/v1/projects/shop/datasets"])
def test_an_upload_past_the_limit_is_refused_by_its_declared_length(client, path):
    response = client.generic("POST", path, "{}", CONTENT_LENGTH=str(limits.REQUEST_BYTES + 1))

    assert response.status_code == 413
    assert "at most 100 MB" in response.text


@pytest.mark.both_databases
def test_nul_in_an_address_is_refused(admin):
    assert admin.client.get("/admin/teams/auditentry/?q=a%00b").status_code == 400
    assert admin.client.get("/admin/llm/provider/1%00/change/").status_code == 400
    assert "NUL" in admin.api.get("auditEntries?username=%00", 400)["error"]["message"]


def test_a_form_without_its_token_saves_nothing(admin):
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(admin.user)

    response = forged.post("/admin/teams/apikey/add/", {"name": "Forged", "role": 3})

    assert response.status_code == 403
    assert "Nothing was saved" in response.text
    assert admin.user.apikey_set.count() == 1


def test_a_login_session_is_not_an_api_key(admin):
    assert admin.client.get("/v1/projects/shop/members").status_code == 401


def test_an_unknown_host_name_says_which_setting_is_missing(client):
    response = client.get("/admin/login/", headers={"Host": "evals.example.com"})

    assert response.status_code == 400
    assert "EVALPLATFORM_URL" in response.text


def test_a_crash_shows_nothing_of_its_cause(admin, monkeypatch):
    def crash(*arguments):
        raise RuntimeError("a private detail")

    monkeypatch.setattr(OperationAdmin, "get_queryset", crash)
    monkeypatch.setattr("evalplatform.operations.api.Operations.narrow", crash)
    admin.client.raise_request_exception = admin.api.client.raise_request_exception = False

    page = admin.client.get("/admin/operations/operation/")
    assert page.status_code == 500 and "Something went wrong" in page.text and "private" not in page.text
    assert admin.api.get("operations", 500)["error"]["code"] == "server_error"


@pytest.mark.parametrize(
    "path", ["django_q/schedule/add/", "auth/user/", "axes/accessattempt/", "search/?s=a", "r/1/1/"]
)
def test_pages_outside_the_permission_filter_are_not_served_even_to_a_superuser(admin, path):
    admin.user.is_superuser = admin.user.is_staff = True
    admin.user.save()

    assert admin.client.get("/admin/teams/membership/").status_code == 200
    assert admin.client.get(f"/admin/{path}").status_code == 404


def test_one_setting_gives_a_clean_deployment_check(tmp_path):
    environment = {"EVALPLATFORM_DATA_DIR": str(tmp_path), "EVALPLATFORM_URL": "https://evals.example.com"}
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level=WARNING"]

    done = subprocess.run(
        [*command, "--settings=evalplatform.settings"], env=os.environ | environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
