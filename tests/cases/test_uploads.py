from datetime import timedelta

import pytest
from django.utils import timezone

from cases.models import Dataset
from evalplatform.operations.models import Operation
from evalplatform.teams.models import ApiKey, Membership, Role
from tests.cases.samples import listed, upload

REQUEST = {"kind": "dataset", "displayName": "Cards", "fileName": "cards.jsonl", "fileSize": 90, "expiration": 600}
ROW = '{"messages": [{"role": "user", "content": "Hi"}], "tools": [], "metadata": {"user_persona": "Terse"}}\n'


@pytest.fixture
def started(editor):
    return editor.api.post("datasets:upload", REQUEST)


@pytest.fixture
def send(client, started):
    target = started["upload"]
    return lambda text, url=target["uploadUrl"]: client.post(url, {**target["fields"], "file": upload("file", text)})


def test_an_upload_needs_no_key_and_works_once(editor, started, send):
    assert started["upload"]["uploadUrl"].startswith("http://testserver/")
    assert not Dataset.objects.exists()

    assert [send(ROW).status_code, send(ROW).status_code] == [200, 409]

    operation = editor.api.get(f"operations/{started['operation']['id']}")
    [dataset] = editor.api.get("datasets?displayName=Cards")["datasets"]
    assert (operation["status"], operation["result"]) == ("completed", {"dataset_id": dataset["id"]})
    assert [case["persona"] for case in listed(editor, dataset["id"])] == ["Terse"]


def test_a_wrong_row_fails_the_operation_and_makes_no_dataset(editor, started, send):
    send(ROW + '{"messages": []}')

    operation = editor.api.get(f"operations/{started['operation']['id']}")
    assert operation["status"] == "failed" and operation["error"].startswith("Line 2")
    assert send(ROW).status_code == 409
    assert not Dataset.objects.exists()


@pytest.mark.parametrize(
    "lapse",
    [
        lambda: Operation.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1)),
        lambda: Operation.objects.get().stop(),
        lambda: ApiKey.objects.all().delete(),
        lambda: Membership.objects.update(role=Role.VIEWER),
    ],
    ids=["expired", "stopped", "key revoked", "demoted"],
)
def test_a_lapsed_url_is_refused(send, lapse):
    lapse()

    assert send(ROW).status_code in (403, 409)
    assert not Dataset.objects.exists()


def test_an_altered_url_is_refused(started, send):
    assert send(ROW, started["upload"]["uploadUrl"] + "x").status_code == 403


def test_a_file_that_cannot_be_taken_is_refused_before_it_is_sent(editor, viewer):
    assert "100 MB" in editor.api.post("datasets:upload", REQUEST | {"fileSize": 10**9}, 413)["error"]["message"]
    editor.api.post("datasets:upload", REQUEST | {"fileName": "cards.parquet"}, 400)
    viewer.api.post("datasets:upload", REQUEST, 403)
    assert not Operation.objects.exists()


def test_the_expiration_is_seconds_a_duration_or_a_time(editor):
    in_an_hour = timezone.now() + timedelta(hours=1)
    for expiration in (3600, "3600", "3600s", "PT1H", in_an_hour.isoformat(), None):
        editor.api.post("datasets:upload", REQUEST | {"expiration": expiration})
        assert abs(Operation.objects.latest("pk").lease_expires_at - in_an_hour) < timedelta(minutes=1)
    for expiration in ("soon", "2020-01-01T00:00:00Z"):
        assert "expiration" in str(editor.api.post("datasets:upload", REQUEST | {"expiration": expiration}, 400))


def test_an_upload_whose_file_never_comes_ends_by_itself(editor, started, work):
    unexpired = editor.api.post("datasets:upload", REQUEST)["operation"]["id"]
    Operation.objects.exclude(pk=unexpired).update(lease_expires_at=timezone.now() - timedelta(seconds=1))

    work()

    assert [each["status"] for each in editor.api.get("operations")["operations"]] == ["failed", "pending"]


def test_a_file_sent_as_json_is_told_how_to_come(editor):
    dataset = editor.api.create("datasets", {"displayName": "Cards"})

    assert "multipart" in editor.api.post(f"datasets/{dataset['id']}:import", {"file": ROW}, 400)["error"]["message"]
