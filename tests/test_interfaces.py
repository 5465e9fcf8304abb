from evalplatform.operations.models import Operation


def test_an_operation_is_seen_and_stopped_only_in_its_project(project, editor, viewer, outsider):
    operation = Operation.objects.create(project=project, title="Import", handler="never.started")
    path = f"operations/{operation.pk}"

    assert viewer.client.get(operation.get_absolute_url()).status_code == 200
    assert outsider.client.get(operation.get_absolute_url()).status_code == 404
    assert viewer.client.post(operation.page_url("stop")).status_code == 403
    assert outsider.api.get(path, 404)["error"]["code"] == "not_found"
    assert viewer.api.post(f"{path}:stop", status=403)["error"]["code"] == "forbidden"
    assert "evalplatform worker" in viewer.api.get("operations")["operations"][0]["warnings"][0]
    assert editor.api.post(f"{path}:stop")["status"] == "stopped"


def test_the_schema_describes_collections_and_verbs(client, db):
    paths = client.get("/v1/schema").json()["paths"]

    assert "get" in paths["/v1/projects/{project}/operations"]
    assert "post" in paths["/v1/projects/{project}/operations/{id}:stop"]


def test_a_member_without_the_staff_flag_logs_in(client, viewer):
    response = client.post("/admin/login/", {"username": "viewer", "password": "correct horse"}, follow=True)

    assert response.redirect_chain == [("/admin/", 302)]
    assert client.get("/admin/operations/operation/").status_code == 200
