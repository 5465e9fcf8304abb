"""Makes a request, reports what it changed, and undoes it."""

import json
import re
from copy import deepcopy
from dataclasses import dataclass

from django.apps import apps
from django.db import connection, transaction
from django.test import Client

from evalplatform.teams.keys import issue_key

_WRITE = re.compile(r'\s*(?:INSERT (?:OR \w+ )?INTO|UPDATE|DELETE FROM) "?(\w+)', re.IGNORECASE)
# Logins, and figures that are worked out again whenever they are missing.
_NOT_DATA = ("django_session", "axes_accessattempt", "runs_storedreport")


@dataclass
class Visit:
    label: str
    status: int
    content_type: str
    location: str
    text: str
    changes: dict  # for each changed table, the rows that went or came
    fault: str


def tables():
    rows = {}
    with connection.cursor() as cursor:
        for model in apps.get_models(include_auto_created=True):
            if (table := model._meta.db_table) not in _NOT_DATA:
                cursor.execute(f'SELECT * FROM "{table}"')
                columns = [column[0] for column in cursor.description]
                rows[table] = {tuple(zip(columns, row, strict=True)) for row in cursor.fetchall()}
    return rows


class Visitor:
    def __init__(self, name, user=None, project=None):
        self.name, self.headers = name, {}
        self.client = Client(raise_request_exception=False)
        if user:
            self.client.force_login(user)
            self.headers = {"X-API-Key": issue_key(user, project, "walker")[1]}
        self.cookies = self.client.cookies
        self.before = None

    def visit(self, method, path, data=None):
        self.before = self.before or tables()
        written = set()

        def watch(execute, sql, *arguments):
            written.update(_WRITE.findall(sql))
            return execute(sql, *arguments)

        self.client.cookies = deepcopy(self.cookies)
        with transaction.atomic(), connection.execute_wrapper(watch):
            response = self._send(method, path, data)
            content = response.getvalue()
            after = tables() if written.difference(_NOT_DATA) and not response.exc_info else self.before
            transaction.set_rollback(True)
        changes = {table: [*map(dict, rows ^ self.before[table])] for table, rows in after.items()}
        return Visit(
            label=f"{self.name}: {method} {path} {data or ''}"[:400] + f" -> {response.status_code}",
            status=response.status_code,
            content_type=response.get("Content-Type", ""),
            location=response.get("Location", ""),
            text=content.decode(errors="replace") + str(response.headers) + str(response.cookies.get("messages", "")),
            changes={table: rows for table, rows in changes.items() if rows},
            fault=repr(response.exc_info[1]) if response.exc_info else "",
        )

    def _send(self, method, path, data):
        if method == "GET":
            return self.client.get(path, data, headers=self.headers)
        if path.startswith("/v1/"):
            return self.client.generic(method, path, json.dumps(data or {}), "application/json", headers=self.headers)
        return self.client.post(path, data) if method == "POST" else self.client.generic(method, path)
