import json

import pytest

from cases.models import Case, Dataset, Tag
from evalplatform import limits
from tests.cases.samples import AWKWARD_CASES, listed, upload
from tools.models import Persona


def import_file(member, dataset_id, file):
    return member.api.client.post(f"{member.api.base}datasets/{dataset_id}:import", {"file": file})


def test_a_dataset_is_made_with_its_cases_or_not_at_all(editor):
    good = {"task": "Hi", "scoringItems": [{"text": "Greets"}], "tags": ["b", "a", "b"]}

    error = editor.api.create("datasets", {"displayName": "Bad", "cases": [good, {"taks": "x"}]}, 400)["error"]
    made = editor.api.create("datasets", {"displayName": "Good", "cases": [good]})

    assert error["details"][0]["field"] == "cases.1.taks"
    assert editor.api.get("datasets")["datasets"] == [made]
    [case] = listed(editor, made["id"])
    assert (made["caseCount"], case["task"], case["tags"]) == (1, "Hi", ["b", "a"])
    assert case["scoringItems"] == [{"text": "Greets", "weight": 1, "veto": False, "check": None}]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"task": " "}, "needs a task"),
        ({"task": "a", "messages": [{"role": "user", "content": "a"}]}, "not both"),
        ({"messages": [{"role": "system", "content": "a"}]}, "one from the user"),
        ({"task": "a", "scoringItems": [{"text": "a", "weight": 0}]}, "above 0"),
        ({"task": "a", "scoringItems": [{"text": "a"}] * 101}, "at most 100"),
        ({"task": "a", "sharedPersona": {"displayName": "Nobody"}}, "no persona named"),
    ],
)
def test_a_case_that_cannot_run_is_refused(editor, dataset, row, message):
    assert message in editor.api.create(f"datasets/{dataset.pk}/cases", row, 400)["error"]["message"]
    assert not Case.objects.exists()


def test_another_projects_persona_is_refused(editor, outsider, dataset):
    persona = Persona.objects.create(project=outsider.actor.project, display_name="Theirs", description="x")

    error = editor.api.create(f"datasets/{dataset.pk}/cases", {"task": "a", "personaId": persona.pk}, 400)["error"]

    assert error["details"][0]["field"] == "personaId"


def test_a_patch_changes_only_what_it_names(editor, dataset, add):
    for case in add(dataset, *AWKWARD_CASES):
        path = f"datasets/{dataset.pk}/cases/{case.pk}"
        before = editor.api.get(path)

        assert editor.api.patch(path, {"tags": ["new"]}) == before | {"tags": ["new"]}
    assert editor.api.patch(path, {"task": "Plain"})["messages"] == [{"role": "user", "content": "Plain"}]


def test_the_persona_comes_from_the_metadata(editor, dataset):
    row = {"messages": [{"role": "user", "content": "Hi"}], "metadata": {"user_persona": "In a hurry"}}

    case = editor.api.create(f"datasets/{dataset.pk}/cases", row)
    changed = editor.api.patch(f"datasets/{dataset.pk}/cases/{case['id']}", {"metadata": {"user_persona": "Calm"}})

    assert (case["persona"], case["metadata"], changed["persona"]) == ("In a hurry", row["metadata"], "Calm")


def test_cases_are_filtered_tagged_and_deleted_in_bulk(editor, dataset, add):
    first, second = add(dataset, {"task": "ÉCLAIR order", "tags": ["old"]}, {"task": "100% off"})
    path = f"datasets/{dataset.pk}/cases"

    def found(query):
        return [case["id"] for case in editor.api.get(f"{path}?{query}")["cases"]]

    assert (found("search=order éclair"), found("search=%25"), found("tag=old")) == (
        [first.pk],
        [second.pk],
        [first.pk],
    )
    editor.api.post(f"{path}:tag", {"caseIds": [first.pk, second.pk], "add": ["new"], "remove": ["old"]})
    assert (found("tag=new"), found("tag=old")) == ([first.pk, second.pk], [])
    editor.api.post(f"{path}:delete", {"caseIds": [first.pk, second.pk + 1]}, 400)
    assert editor.api.post(f"{path}:delete", {"caseIds": [first.pk]}) == {"caseCount": 1}
    assert found("") == [second.pk]


def test_an_import_with_one_wrong_row_stores_nothing(editor, dataset):
    file = upload("a.csv", "task,item 1,weight 1,tags\nGood,Polite,1,new\nBad,Polite,heavy,\n")

    response = import_file(editor, dataset.pk, file)

    assert response.status_code == 400
    assert response.json()["error"]["message"] == "Row 3, column “weight 1”: “heavy” is not a number."
    assert not Case.objects.exists() and not Tag.objects.exists()


def test_a_full_dataset_takes_no_more(editor, dataset, add, monkeypatch):
    monkeypatch.setattr(limits, "CASES_PER_DATASET", 2)
    add(dataset, {"task": "one"})

    assert import_file(editor, dataset.pk, upload("a.csv", "task\ntwo\nthree")).status_code == 400
    assert import_file(editor, dataset.pk, upload("a.csv", "\ufefftask\ntwo")).json()["imported"] == 1
    assert "at most" in editor.api.create(f"datasets/{dataset.pk}/cases", {"task": "x"}, 400)["error"]["message"]


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx"])
def test_a_download_imports_back_identical_in_another_project(editor, outsider, dataset, add, format):
    add(dataset, *AWKWARD_CASES)
    copy = outsider.api.create("datasets", {"displayName": "Copy"})["id"]

    download = editor.api.request("GET", f"datasets/{dataset.pk}:download?format={format}")
    response = import_file(outsider, copy, upload(f"a.{format}", download.getvalue()))

    assert response.status_code == 200, response.content
    assert f"support.{format}" in download["Content-Disposition"]
    assert json.dumps(listed(outsider, copy)) == json.dumps(listed(editor, dataset.pk))
    columns = ("fingerprint", "shared_persona__display_name", "shared_persona__description")
    prints = [list(Case.objects.filter(dataset=pk).order_by("pk").values_list(*columns)) for pk in (copy, dataset.pk)]
    assert prints[0] == prints[1]


def test_an_agent_gets_a_dataset_and_keeps_it(editor):
    agent = editor.api.create("agents", {"displayName": "Helper", "systemPrompt": "Help."})

    assert editor.api.get(f"datasets/{agent['datasetId']}")["agentId"] == agent["id"]
    editor.api.delete(f"datasets/{agent['datasetId']}", 409)
    editor.api.delete(f"agents/{agent['id']}")
    assert not Dataset.objects.exists()


def test_tags_are_renamed_merged_and_deleted(editor, dataset, add):
    add(dataset, {"task": "1", "tags": ["a", "b"]}, {"task": "2", "tags": ["a"]}, {"task": "3", "tags": ["c"]})
    a, b, c = (tag["id"] for tag in editor.api.get("tags")["tags"])

    editor.api.patch(f"tags/{a}", {"name": "b"}, 409)
    editor.api.patch(f"tags/{b}", {"name": "both"})
    assert editor.api.post(f"tags/{a}:merge", {"intoTagId": b})["caseCount"] == 2
    editor.api.delete(f"tags/{c}")

    assert [case["tags"] for case in listed(editor, dataset.pk)] == [["both"], ["both"], []]


def test_other_editors_cannot_change_a_reserved_agents_cases(editor, reserved, dataset, add):
    add(reserved, {"task": "Theirs", "tags": ["shared"]})
    add(dataset, {"task": "Mine", "tags": ["shared", "mine"]})
    shared, mine = (tag["id"] for tag in editor.api.get("tags")["tags"])

    editor.api.patch(f"tags/{shared}", {"name": "x"}, 403)
    editor.api.post(f"tags/{shared}:merge", {"intoTagId": mine}, 403)
    editor.api.delete(f"tags/{shared}", 403)
    editor.api.create("datasets", {"displayName": "x", "agentId": reserved.agent_id}, 403)
    assert import_file(editor, reserved.pk, upload("a.csv", "task\nx")).status_code == 403
    editor.api.post(f"tags/{mine}:merge", {"intoTagId": shared})

    assert [case["tags"] for case in listed(editor, reserved.pk)] == [["shared"]]


def test_null_in_an_optional_field_means_its_default(editor):
    case = dict.fromkeys(["messages", "scoringItems", "tags", "persona", "metadata"]) | {"task": "Hi"}
    dataset = editor.api.create("datasets", {"displayName": "Generated", "cases": None})

    created = editor.api.create(f"datasets/{dataset['id']}/cases", case)

    assert (created["scoringItems"], created["tags"], created["metadata"]) == ([], [], {})
