"""Visits every admin page and API route in the URLconf, so that a new one is covered without being listed here."""

import re

import pytest

from evalplatform.agents.models import Agent
from evalplatform.teams.models import Role
from tests.security.routes import Bodies, admin_routes, api_routes, routes
from tests.security.samples import CANARY
from tests.security.visitors import Visitor, tables
from tests.security.walk import NOBODYS, OUR_ID, OURS, THEIRS, Walk

pytestmark = pytest.mark.both_databases


@pytest.fixture
def walk(db, model_server, caplog):
    walk = Walk(f"{model_server.url}/v1")
    yield walk
    assert CANARY not in caplog.text + str(tables())


@pytest.fixture(scope="module")
def first_reading():
    return {}


@pytest.fixture
def offered(walk, first_reading):
    """The pages are read once, by whichever test asks first."""
    if not first_reading:
        first_reading["url"], first_reading["requests"] = walk.ours.url, walk.offered_requests()
    return [
        (
            method,
            path,
            {name: walk.ours.url if value == first_reading["url"] else value for name, value in data.items()},
        )
        for method, path, data in first_reading["requests"]
    ]


def test_only_these_routes_are_outside_the_walk():
    walked = {route.pattern for route in admin_routes() + api_routes()}

    assert {route.pattern for route in routes()} - walked == {
        "/",
        "/favicon.ico",
        "/healthz",
        "/admin/login/",
        "/account/join/<slug:token>/",
        "/account/password/<slug:uidb64>/<slug:token>/",
        "/v1/",
        "/v1/docs",
        "/v1/schema",
        "/v1/uploads/<str:token>",
    }


def test_without_logging_in_there_is_nothing_to_see_or_do(walk):
    stranger = Visitor("anonymous")
    for _, method, path, data in walk.plain_requests():
        visit = walk.visit(stranger, method, path, data, hidden=walk.ours)
        sent_away = visit.location.startswith("/admin/login/") or path == "/admin/logout/"
        walk.require((visit.status == 401 or sent_away) and not visit.changes, visit, "lets a stranger in")
    walk.check()


def test_another_projects_admin_finds_nothing(walk, offered):
    outsider = Visitor("outsider", walk.theirs.owner, walk.theirs.project)
    for route, method, path, data in walk.plain_requests():
        visit = walk.visit(outsider, method, path, data, hidden=walk.ours)
        walk.require(visit.status == 404 or not (route.names_an_object or "/v1/" in path), visit, "is not a 404")
    for route, method, path, data in walk.plain_requests(walk.theirs):
        if "/v1/" in path and method.lower() in route.view.actions:
            visit = walk.visit(outsider, method, path, data, hidden=walk.ours)
            walk.require(visit.status == 404 or not route.names_an_object, visit, "is not a 404")
    for method, path, data in offered:
        for project in (walk.ours.project, walk.theirs.project):
            # What the outsider types is theirs to store, so our marker is taken out of it.
            typed = {name: value.replace(walk.ours.marker, "") for name, value in data.items()}
            walk.visit(outsider, method, path, typed | {"_project": project.slug}, hidden=walk.ours)
    walk.check()


def test_a_viewer_changes_nothing_but_their_own_keys(walk, offered):
    viewer = walk.member("viewer", Role.VIEWER)
    for method, path, data in [request[1:] for request in walk.plain_requests()] + offered:
        visit = walk.visit(viewer, method, path, data)
        own_key = path == "/admin/teams/apikey/add/"
        walk.require(own_key or not visit.changes, visit, f"changes {list(visit.changes)}")
    walk.check()


def test_an_editor_changes_nothing_that_is_for_admins(walk, offered):
    user = walk.ours.add_member("editor", Role.EDITOR)
    named_editors = Agent.editors.through
    named_editors.objects.create(agent_id=OURS, user=user)
    editor, changed = Visitor("editor", user, walk.ours.project), set()
    for_admins = {model._meta.db_table for model in walk.ours.rows if model.write_role == Role.ADMIN}
    # An editor's changes are audited, and an editor may set a tool's token.
    for_admins = (for_admins - {"teams_auditentry", "teams_secret"}) | {named_editors._meta.db_table}
    for method, path, data in [request[1:] for request in walk.plain_requests()] + offered:
        visit = walk.visit(editor, method, path, data)
        changed.update(visit.changes)
        deletes_agent = "agents_agent" in visit.changes and ("delete" in path or method == "DELETE")
        walk.require(deletes_agent or not for_admins & set(visit.changes), visit, f"changes {list(visit.changes)}")
        walk.require(not visit.changes or "teams_auditentry" in visit.changes, visit, "is not audited")
    walk.check()
    # The same requests that the others are refused do work for someone.
    assert changed >= {"agents_agent", "agents_agentversion", "operations_operation"}


def test_an_editor_leaves_an_agent_alone_that_names_other_editors(walk, offered):
    bystander = walk.member("bystander", Role.EDITOR)
    for method, path, data in [request[1:] for request in walk.plain_requests()] + offered:
        visit = walk.visit(bystander, method, path, data)
        guarded = list(walk.guarded_by_the_agent(visit))
        walk.require(not guarded, visit, f"changes {guarded}")
    walk.check()


@pytest.mark.parametrize("prefix", ["9", "9" * 30], ids=["another project's", "oversized"])
def test_a_foreign_id_is_refused_in_every_form_field_and_link(walk, offered, prefix):
    tried = set()
    for method, path, data in offered:
        base, _, query = path.partition("?")
        for name in [name for name, value in data.items() if OUR_ID.search(value) and (path, name) not in tried]:
            tried.add((path, name))
            walk.visit(walk.admin, method, path, data | {name: OUR_ID.sub(rf"{prefix}\1", data[name])})
        if OUR_ID.search(query):
            walk.visit(walk.admin, method, f"{base}?" + OUR_ID.sub(rf"{prefix}\1", query), data)
    walk.check()


def test_a_foreign_id_is_refused_in_every_body_field_like_one_that_does_not_exist(walk):
    tried = set()
    for route in filter(lambda route: route.body, api_routes()):
        bodies = Bodies(route.body, walk.ours)
        methods = [
            method.upper()
            for method, action in route.view.actions.items()
            if action in ("create", "update", "perform_verb") and method != "head"
        ]
        for path, method in ((path, method) for path in route.paths(walk.ours) for method in methods):
            for (field, foreign), (_, missing) in zip(bodies.with_id(THEIRS), bodies.with_id(NOBODYS), strict=True):
                tried.add(field)
                visit, control = (walk.visit(walk.admin, method, path, body) for body in (foreign, missing))
                # On a GET the id may be a filter, which then matches nothing.
                walk.require(visit.status >= 400 or method == "GET", visit, f"takes a foreign {field}")
                walk.require(visit.text.replace(str(THEIRS), str(NOBODYS)) == control.text, visit, f"reveals {field}")
    walk.check()
    assert "toolIds" in tried


def test_an_oversized_id_in_a_path_is_not_found(walk):
    for route in filter(lambda route: route.names_an_object, admin_routes() + api_routes()):
        path = next(route.paths(walk.ours))
        method = next(iter(getattr(route.view, "actions", ["get"]))).upper()
        for digits in (19, 5000):
            visit = walk.visit(walk.admin, method, re.sub(rf"(?<=/){OURS}", "9" * digits, path))
            walk.require(visit.status == 404, visit, "is not a 404")
    walk.check()


def test_a_list_takes_no_lookup_that_it_does_not_offer(walk):
    for route in filter(lambda route: route.is_list, admin_routes() + api_routes()):
        path = next(route.paths(walk.ours))
        rows = walk.visit(walk.admin, "GET", path).text.count(walk.ours.marker)
        for lookup in (f"{route.model.project_path}__membership__user__password__startswith", "id__gt"):
            visit = walk.visit(walk.admin, "GET", path, {lookup: "999999"})
            ignored = path.startswith("/admin/") and visit.text.count(walk.ours.marker) == rows
            walk.require(visit.status == 400 or ignored, visit, "takes an unlisted lookup")
        for name in route.filters:
            for value in (THEIRS, "9" * 30, "x"):
                walk.visit(walk.admin, "GET", path, {name: value})
    walk.check()


def test_autocomplete_offers_only_the_projects_rows(walk):
    answered = 0
    for model in walk.ours.rows:
        for field in filter(lambda field: field.is_relation, model._meta.fields + model._meta.many_to_many):
            query = {"app_label": model._meta.app_label, "model_name": model._meta.model_name, "field_name": field.name}
            answered += walk.ours.marker in walk.visit(walk.admin, "GET", "/admin/autocomplete/", query).text
    walk.check()
    assert answered
