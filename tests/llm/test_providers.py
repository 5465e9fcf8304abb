import pytest

from evalplatform import limits
from evalplatform.errors import Refused
from evalplatform.llm.catalog import resolve
from evalplatform.llm.models import Provider
from evalplatform.llm.targets import ModelSpec
from evalplatform.teams.models import AuditEntry, Secret
from evalplatform.teams.vault import reveal
from tests.llm.calls import KEY, error
from tests.support.api import spec

URL = "https://models.example/v1"


def body(base_url=URL, **changes):
    fields = {"modelType": "TEST", "protocol": "openai-chat", "baseUrl": base_url, "apiKey": KEY}
    return {**fields, "models": [{"modelName": "agent"}], **changes}


def form(**changes):
    fields = {"model_type": "TEST", "protocol": "openai-chat", "base_url": URL, "api_key": ""}
    rows = {"models-TOTAL_FORMS": 1, "models-INITIAL_FORMS": 0, "models-0-model_name": "agent"}
    return {**fields, **rows, **changes}


def stored_key():
    secret_id = Provider.objects.get().secret_id
    return reveal([secret_id]).get(secret_id)


def test_a_provider_is_created_with_defaults_and_a_write_only_key(admin):
    created = admin.api.create("providers", body(f"{URL}/"))

    assert created["baseUrl"] == URL
    assert created["models"] == [
        {"modelName": "agent", "apiModelName": "agent", "supportsTools": True, "canPlayUser": True, "price": None}
    ]
    assert created["hasApiKey"] and stored_key() == KEY
    provider = Provider.objects.get()
    pages = [admin.client.get(provider.page_url(name)).text for name in ("change", "edit")]
    assert "canary" not in str([created, pages, Secret.objects.values(), AuditEntry.objects.values()])


def test_a_presets_name_fills_in_the_rest(admin):
    created = admin.api.create("providers", {"modelType": "ANTHROPIC_API"})

    assert (created["protocol"], created["baseUrl"]) == ("anthropic", "https://api.anthropic.com/v1")


def test_the_key_must_be_typed_again_when_the_url_changes(admin):
    path = f"providers/{admin.api.create('providers', body())['id']}"
    edit = Provider.objects.get().page_url("edit")

    assert "type the key again" in admin.api.patch(path, {"baseUrl": f"{URL}2"}, 400)["error"]["message"]
    assert "type the key again" in admin.client.post(edit, form(base_url=f"{URL}2")).text
    assert admin.client.post(edit, form(model_type="RENAMED")).status_code == 302
    assert (Provider.objects.get().base_url, stored_key()) == (URL, KEY)
    admin.api.patch(path, {"baseUrl": f"{URL}2", "apiKey": "second-key"})
    assert stored_key() == "second-key"
    admin.client.post(edit, form(base_url=f"{URL}2", remove_key="on"))
    assert stored_key() is None


def test_models_are_replaced_by_name(admin, provider):
    judge = provider.language_models.get(model_name="judge")
    models = [{"modelName": "judge", "apiModelName": "big-1", "price": {"input": 1, "output": 2}}, {"modelName": "new"}]

    admin.api.patch(f"providers/{provider.pk}", {"models": models})
    admin.api.patch(f"providers/{provider.pk}", {"protocol": "anthropic"})

    frozen = resolve(admin.actor, ModelSpec.parse(spec("judge")))
    assert (frozen.protocol, frozen.api_model_name, frozen.price.output) == ("anthropic", "big-1", 2)
    assert provider.language_models.get(model_name="judge") == judge
    with pytest.raises(Refused, match="TEST / agent"):
        resolve(admin.actor, ModelSpec.parse(spec("agent")), "models.0")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"models": [{"modelName": "a"}, {"modelName": "a"}]}, "listed twice"),
        ({"models": [{"modelName": str(n)} for n in range(limits.MODELS_PER_PROVIDER + 1)]}, "at most 200"),
        ({"baseUrl": f"{URL}/chat/completions"}, "ends before /chat/completions"),
        ({"baseUrl": f"{URL}?key=1"}, "own field"),
        ({"apiKey": "two\nlines"}, "one line"),
        ({"protocol": "smoke-signals"}, "protocol"),
    ],
)
def test_a_refused_provider_stores_nothing(admin, changes, cause):
    assert cause in admin.api.create("providers", body(**changes), 400)["error"]["message"]
    assert not Provider.objects.exists() and not Secret.objects.exists()


def test_a_name_is_used_once_in_a_project(admin, outsider, provider):
    admin.api.create("providers", body(), 409)
    page = admin.client.post("/admin/llm/provider/add/", form(api_key=KEY)).text

    assert "already has a provider named TEST" in page
    assert "Type the key again" in page and "canary" not in page
    outsider.api.create("providers", body())


def test_only_admins_change_or_probe_providers(editor, outsider, provider, model_server):
    path = f"providers/{provider.pk}"

    assert editor.api.get("providers?modelType=TEST")["providers"][0]["id"] == provider.pk
    assert "Test connection" not in editor.client.get(provider.get_absolute_url()).text
    editor.api.patch(path, {"modelType": "MINE"}, 403)
    editor.api.post(f"{path}:testConnection", {}, 403)
    assert editor.client.post(provider.page_url("fetch_models")).status_code == 403
    outsider.api.get(path, 404)
    with pytest.raises(Refused):
        resolve(outsider.actor, ModelSpec.parse(spec("agent")))
    assert model_server.received == []


def test_the_connection_test_reports_success_or_the_cause(admin, model_server):
    models = [{"modelName": "agent"}, {"modelName": "down"}]
    path = f"providers/{admin.api.create('providers', body(model_server.url, models=models))['id']}:testConnection"
    model_server.scripts["down"] = lambda request: error(503, message=f"<b>{KEY}</b>")

    assert admin.api.post(path)["ok"] is True
    assert model_server.received[0].headers["Authorization"] == f"Bearer {KEY}"
    assert admin.api.post(path, {"modelName": "down"}) == {"ok": False, "message": "HTTP 503: <b>[key]</b>"}
    assert len(model_server.received) == 2
    page = admin.client.post(Provider.objects.get().page_url("test_connection"), {"model": "down"})
    assert "&lt;b&gt;[key]" in page.text


@pytest.mark.parametrize(
    ("protocol", "listing"),
    [
        ("openai-chat", {"data": [{"id": "b"}, {"id": "a"}]}),
        ("anthropic", {"data": [{"id": "a"}, {"id": "b"}]}),
        (
            "gemini",
            {
                "models": [
                    {"name": "models/a", "supportedGenerationMethods": ["generateContent"]},
                    {"name": "models/b"},
                    {"name": "models/embedder", "supportedGenerationMethods": ["embedContent"]},
                ]
            },
        ),
    ],
)
def test_models_are_fetched_from_the_provider(admin, serve, protocol, listing):
    server = serve(lambda received: listing)
    created = admin.api.create("providers", body(server.url, protocol=protocol))

    assert admin.api.post(f"providers/{created['id']}:fetchModels") == {"modelNames": ["a", "b"]}
    assert server.received[0].path == "/models"


def test_a_reply_that_is_no_model_list_is_named(admin, serve):
    created = admin.api.create("providers", body(serve(lambda received: {"data": [1]}).url, models=[]))

    assert "not a list" in admin.api.post(f"providers/{created['id']}:fetchModels", status=400)["error"]["message"]
    assert admin.api.post(f"providers/{created['id']}:testConnection")["ok"] is False


def test_a_stand_in_is_labelled_until_it_points_elsewhere(admin, provider):
    Provider.objects.update(stand_in=True)

    assert "Stand-in" in admin.client.get("/admin/llm/provider/").text
    assert admin.api.patch(f"providers/{provider.pk}", {"modelType": "DEMO"})["standIn"] is True
    assert admin.api.patch(f"providers/{provider.pk}", {"baseUrl": URL})["standIn"] is False
