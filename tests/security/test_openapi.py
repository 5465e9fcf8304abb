"""Schemathesis against our own OpenAPI document. For a long run: FUZZ_EXAMPLES=300 FUZZ_SEED=1 pytest …"""

import os
from contextlib import suppress

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.errors import FailureGroup
from schemathesis.specs.openapi import checks

from evalplatform.teams.keys import issue_key
from tests.security.routes import is_id
from tests.security.samples import Samples

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))
SEED = int(os.environ.get("FUZZ_SEED", 0))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def application(db):
    """The real WSGI application, on the test's own connection."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def pinned(value, samples, name=""):
    """Every address becomes the test's own server. Ids and models become real ones, to get past the look-ups."""
    if "url" in name.lower():
        return samples.url
    if isinstance(value, dict):
        return samples.spec.get(name) or {key: pinned(part, samples, key) for key, part in value.items()}
    if isinstance(value, list):
        return [pinned(part, samples, name) for part in value]
    return samples.pk if is_id(name) and type(value) is int else value


class Fuzzer:
    def __init__(self, samples):
        self.samples = samples
        self.headers = {"X-API-Key": issue_key(samples.owner, samples.project, "fuzzer")[1], "Host": "localhost"}
        self.faults, self.succeeded = {}, set()

    def fuzz(self, operation, mode):
        @seed(SEED)
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(mode, path_parameters=self.path_of(operation), headers=self.headers))
        def send_each(case):
            self.send(case)

        with suppress(Unsatisfiable):
            send_each()

    def path_of(self, operation):
        return {each.name: self.samples.pk for each in operation.path_parameters} | {
            "project": self.samples.project.slug
        }

    def send(self, case):
        case.body, case.query = pinned(case.body, self.samples), pinned(case.query, self.samples)
        case.path_parameters = self.path_of(case.operation)
        with transaction.atomic():
            response = case.call(headers=self.headers)
            transaction.set_rollback(True)
        if response.status_code < 300:
            self.succeeded.add(case.operation.label)
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            sent = f"{case.query} {case.body!r:.1000}"
            self.faults[case.operation.label] = f"{case.operation.label} {sent}\n{group.message:.1500}"


@pytest.mark.both_databases
def test_no_request_gets_a_500_or_a_reply_outside_the_schema(application, model_server, stray_calls):
    fuzzer = Fuzzer(Samples(70001, "Marker", f"{model_server.url}/v1"))
    schema = schemathesis.openapi.from_wsgi("/v1/schema", application)
    schema.validate()
    operations = [result.ok() for result in schema.get_all_operations()]

    for operation in operations:
        for mode in GenerationMode:
            fuzzer.fuzz(operation, mode)

    assert not fuzzer.faults, "\n\n".join(fuzzer.faults.values())
    assert not stray_calls
    assert len(fuzzer.succeeded) > 0.7 * len(operations)
