"""The sidebar. An entry shows when its model has an admin page that the user may read."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from evalplatform.admin.site import PROJECT_FIELD, site
from evalplatform.teams.models import Project

_SECTIONS = {
    "Evaluate": [
        ("agents.agent", "Agents", "smart_toy"),
        ("agents.workflow", "Workflows", "account_tree"),
        ("runs.run", "Evaluations", "analytics"),
        ("agents.conversation", "Conversations", "forum"),
    ],
    "Library": [
        ("cases.dataset", "Datasets", "folder"),
        ("cases.case", "Cases", "checklist"),
        ("cases.tag", "Tags", "sell"),
        ("tools.tool", "Tools", "build"),
        ("tools.store", "Stores", "database"),
        ("tools.persona", "Personas", "face"),
        ("judging.evaluator", "Evaluators", "gavel"),
    ],
    "Project": [
        ("llm.provider", "Providers", "cloud"),
        ("operations.operation", "Background work", "pending_actions"),
        ("teams.membership", "Members", "group"),
        ("teams.apikey", "API keys", "key"),
        ("teams.auditentry", "Audit trail", "history"),
        ("teams.project", "Projects", "workspaces"),
    ],
}
# Models without an entry of their own, and the entry that they are reached through.
_FILED_UNDER = {
    "agents.agentversion": "agents.agent",
    "agents.feedback": "agents.conversation",
    "cases.candidate": "agents.conversation",
    "runs.improvement": "agents.agent",
    "runs.result": "runs.run",
    "teams.invitation": "teams.membership",
    "tools.toolimplementation": "tools.tool",
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    readable = {
        model._meta.label_lower for model, admin in site._registry.items() if admin.has_view_permission(request)
    }
    home, current = reverse("admin:index"), _current_entry(request)
    groups: list[dict[str, Any]] = [
        {"items": [{"title": "Home", "icon": "home", "link": home, "active": request.path == home}]}
    ]
    for section, entries in _SECTIONS.items():
        items = [
            {"title": title, "icon": icon, "link": _list_of(label), "active": label == current}
            for label, title, icon in entries
            if label in readable
        ]
        groups.append({"title": section, "items": items})
    return [group for group in groups if group["items"]]


def _list_of(label: str) -> str:
    return reverse(f"admin:{label.replace('.', '_')}_changelist")


def _current_entry(request: HttpRequest) -> str:
    label = ".".join(request.path.removeprefix(reverse("admin:index")).split("/")[:2])
    return _FILED_UNDER.get(label, label)


def project_name(request: HttpRequest) -> str:
    return request.actor.project.name if hasattr(request, "actor") else ""


def home_of(project: Project) -> str:
    return f"{reverse('admin:index')}?{PROJECT_FIELD}={project.slug}"


def project_links(request: HttpRequest) -> list[dict[str, str]]:
    return [
        {"title": project.name, "icon": "workspaces", "link": home_of(project)}
        for project in getattr(request, "projects", [])
    ]
