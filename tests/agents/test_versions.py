def test_smoke(editor):
    a = editor.api.create("agents", {"displayName": "Support", "systemPrompt": "Be kind."})
    p = f"agents/{a['id']}"
    w = editor.api.create(
        f"{p}/workflows", {"displayName": "W", "instructions": "Do", "inputSchema": {"type": "object"}}
    )
    d = editor.api.create(f"{p}/drafts", {"systemPrompt": "x"})
    assert editor.api.get(f"{p}/workflows")["workflows"] == [w]
    editor.api.delete(f"{p}/workflows/{w['id']}")
    editor.api.post(f"{p}/drafts/{d['id']}:publish", status=409)
    assert editor.api.post(f"{p}/drafts/{d['id']}:publish", {"overwrite": True})["number"] == 4
    assert editor.api.get(f"{p}/workflows")["workflows"] == [w]
    assert editor.api.get(p)["systemPrompt"] == "x"
    assert editor.client.get("/v1/schema").status_code == 200
