import json

from django.test import Client


class Api:
    """Calls the REST API with one key. Paths are relative to the project; each call asserts the status."""

    def __init__(self, token, slug):
        self.client = Client(headers={"X-API-Key": token})
        self.base = f"/v1/projects/{slug}/"

    def request(self, method, path, body=None):
        data = "" if body is None else json.dumps(body)
        return self.client.generic(method, self.base + path, data, content_type="application/json")

    def call(self, method, path, body, status):
        response = self.request(method, path, body)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def get(self, path, status=200):
        return self.call("GET", path, None, status)

    def create(self, path, body, status=201):
        return self.call("POST", path, body, status)

    def post(self, path, body=None, status=200):
        return self.call("POST", path, body, status)

    def patch(self, path, body, status=200):
        return self.call("PATCH", path, body, status)

    def delete(self, path, status=204):
        return self.call("DELETE", path, None, status)


def spec(name, **config):
    """A model spec for one of the `provider` fixture's models."""
    return {"modelIdentifier": {"modelType": "TEST", "modelName": name}, "inferenceConfig": config}
