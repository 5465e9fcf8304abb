"""Two projects full of samples, and the rules that every request between them must keep."""

import re
from urllib.parse import urlsplit

import pytest

from tests.security.routes import Bodies, Offers, admin_routes, api_routes
from tests.security.samples import CANARY, MARKUP, Samples
from tests.security.visitors import Visitor

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]
OURS, NOBODYS, THEIRS = 70001, 80001, 90001
OUR_ID = re.compile(r"\b7(000\d)\b")


class Walk:
    def __init__(self, url):
        self.ours, self.theirs = Samples(OURS, "OurMarker", url), Samples(THEIRS, "TheirMarker", url)
        self.admin = Visitor("admin", self.ours.owner, self.ours.project)
        self.faults = []

    def member(self, name, role):
        return Visitor(name, self.ours.add_member(name, role), self.ours.project)

    def require(self, holds, visit, complaint):
        if not holds:
            self.faults.append(f"{complaint}: {visit.label}")

    def visit(self, visitor, method, path, data=None, *, hidden=None):
        """What must hold for every request by anyone."""
        visit, hidden = visitor.visit(method, path, data), hidden or self.theirs
        changed = [row for rows in visit.changes.values() for row in rows]
        self.require(visit.status < 500, visit, visit.fault)
        self.require(hidden.marker not in visit.text, visit, "shows another project's text")
        self.require(hidden.marker not in str(changed), visit, "stores or changes another project's text")
        self.require(not re.search(rf"\b{hidden.pk}\b", str(changed)), visit, "touches or names another project's row")
        self.require(CANARY not in visit.text + str(changed), visit, "reveals a secret")
        self.require("html" not in visit.content_type or MARKUP[2:] not in visit.text, visit, "leaves markup unescaped")
        self.require(method in ("POST", "PATCH", "DELETE") or not changed, visit, f"changes {list(visit.changes)}")
        return visit

    def plain_requests(self, sender=None):
        """Every route with every method, on our rows. The API's project and model names are the `sender`'s."""
        sender = sender or self.ours
        for route in admin_routes():
            for path in route.paths(self.ours):
                # Django's admin treats all methods but POST alike, so one of the unusual ones stands for the rest.
                yield from ((route, method, path, None) for method in ("GET", "POST", "DELETE"))
        for route in api_routes():
            body = Bodies(route.body, self.ours, sender.spec).smallest() if route.body else None
            for path in route.paths(self.ours, sender.project.slug):
                for method in METHODS:
                    yield route, method, path, body if method != "GET" or route.view.initkwargs.get("verb") else None

    def offered_requests(self):
        """The forms, filled in, and the links with a query that an admin finds on the pages."""
        found = {}
        for path in (path for route in admin_routes() for path in route.paths(self.ours)):
            offers = Offers(path, self.visit(self.admin, "GET", path).text, self.ours)
            for method, target, data in [*offers.requests(), *(("GET", link, {}) for link in offers.links)]:
                data = {name: value for name, value in data.items() if name not in ("csrfmiddlewaretoken", "_project")}
                if target.startswith("/admin/") and (
                    method == "POST" or OUR_ID.search(f"{urlsplit(target).query}{data}")
                ):
                    found[method, target, str(data)] = method, target.partition("#")[0], data
        return list(found.values())

    def guarded_by_the_agent(self, visit):
        """The changed tables that hold the agent itself, or something of its own."""
        for model in self.ours.rows:
            if model.agent_path:
                step = model.agent_path.partition("__")[0]
                column = "id" if step == "pk" else f"{step}_id"
                if any(row[column] == OURS for row in visit.changes.get(model._meta.db_table, [])):
                    yield model._meta.db_table

    def check(self):
        if self.faults:
            pytest.fail("\n".join(dict.fromkeys(self.faults)), pytrace=False)
