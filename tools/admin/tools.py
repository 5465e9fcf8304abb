from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, F, QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse

from evalplatform import limits
from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import ActorForm, refusals_shown_on, show_refusal
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents.admin.workflow_forms import InputFormSet
from evalplatform.agents.inputs import InputRow, rows_of, schema_of
from evalplatform.errors import Refused
from evalplatform.fields import JsonFormField, TextFormField
from evalplatform.llm.messages import TOOL_NAME
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject
from tools.admin.fields import Rows
from tools.admin.kind_forms import TOKEN_ERRORS, TokenFields, lines
from tools.imports import create_tools
from tools.library import ToolBody, save_tool
from tools.mcp_import import McpImport, import_from_mcp
from tools.models import Tool, ToolImplementation

_TOOL_FIELDS = {"displayName": "display_name", "toolName": "tool_name", "parameters": "parameters"}


@admin.register(Tool, site=site)
class ToolAdmin(ProjectAdmin):
    list_display = ["display_name", "tool_name", "default", "implementation_count"]
    list_before_template = "tools/list_intro.html"
    search_fields = ["display_name", "tool_name"]

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        tools = super().get_queryset(request)
        return tools.annotate(default_name=F("default_implementation__display_name"), count=Count("implementations"))

    def get_deleted_objects(self, objs: Any, request: AdminRequest) -> tuple[list, dict, set, list]:
        names, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        implementations = ToolImplementation.objects.filter(tool__in=[tool.pk for tool in objs]).count()
        return names, counts | {"implementations": implementations}, forbidden, protected

    @admin.display(description="Default implementation")
    def default(self, tool: Any) -> str:
        return tool.default_name or "None yet"

    @admin.display(description="Implementations")
    def implementation_count(self, tool: Any) -> int:
        return tool.count


class ToolForm(ActorForm):
    tool_name = forms.RegexField(
        TOOL_NAME,
        label="Name for the model",
        help_text="Such as get_order.",
        error_messages={"invalid": "Use up to 64 letters, digits, _ and -, starting with a letter."},
        strip=True,
    )
    display_name = forms.CharField(
        label="Name in lists", max_length=limits.NAME_LENGTH, required=False, empty_value=None
    )
    description = TextFormField(help_text="Tells the model when to use the tool.", required=False, widget=lines(3))
    parameters = JsonFormField(label="Parameters, as a JSON Schema", required=False)

    def __init__(self, actor: Actor, tool: Tool, data: Any = None, *, as_schema: bool) -> None:
        self.tool = tool
        super().__init__(actor, data, initial={name: getattr(tool, name) for name in self.base_fields})
        self.rows = None
        if not as_schema and (rows := rows_of(tool.parameters)) is not None:
            formset = InputFormSet(data, prefix="parameters", initial=[row._asdict() for row in rows])
            self.rows = Rows(formset, "Parameters", "What the model fills in when it calls the tool.", "Add parameter")
            del self.fields["parameters"]

    def is_valid(self) -> bool:
        return super().is_valid() and (not self.rows or self.rows.formset.is_valid())

    def body(self) -> ToolBody:
        data = self.cleaned_data
        return ToolBody.parse(
            {
                "displayName": data["display_name"],
                "toolName": data["tool_name"],
                "description": data["description"],
                "parameters": (self._schema_of(self.rows) if self.rows else data["parameters"]) or {},
                "defaultImplementationId": self.tool.default_implementation_id,
            }
        )

    def _schema_of(self, table: Rows) -> JsonObject:
        rows = [InputRow(*(row[name] for name in InputRow._fields)) for row in table.kept()]
        if len({row.name for row in rows}) < len(rows):
            raise Refused("Two parameters have the same name.")
        schema = schema_of(rows, self.tool.parameters) or {}
        if "additionalProperties" not in self.tool.parameters:
            schema.pop("additionalProperties", None)  # editing a row must not start refusing other arguments
        return schema


@page(Tool, "add", detail=False, write=True, methods=["GET", "POST"])
def add(request: AdminRequest) -> HttpResponseBase:
    return change(request, Tool(project=request.actor.project))


@page(Tool, "change", methods=["GET", "POST"])
def change(request: AdminRequest, tool: Tool) -> HttpResponse:
    saved, title = bool(tool.pk), tool.display_name or "New tool"
    data = request.POST if request.method == "POST" else None
    form = ToolForm(request.actor, tool, data, as_schema="schema" in request.GET)
    if form.is_valid():
        with refusals_shown_on(form, _TOOL_FIELDS):
            save_tool(tool, form.body())
            request.actor.audit("changed" if saved else "created", tool)
            messages.success(request, f"“{tool}” is saved.")
            return redirect(tool)
    implementations = tool.implementations.defer("stored_config").order_by("pk") if saved else []
    return show(request, "tools/tool.html", title, tool=tool, form=form, implementations=implementations)


class ImportForm(ActorForm):
    tools = JsonFormField(widget=forms.Textarea(attrs={"rows": 16, "class": "code", "spellcheck": "false"}))


@page(Tool, "import", detail=False, write=True, methods=["GET", "POST"])
def import_array(request: AdminRequest) -> HttpResponse:
    form = ImportForm(request.actor, request.POST or None)
    if form.is_valid():
        pasted = form.cleaned_data["tools"]
        with refusals_shown_on(form, {"tools": "tools"}):
            tools = create_tools(request.actor, pasted.get("tools") if isinstance(pasted, dict) else pasted)
            return _imported(request, tools)
    intro = "Paste the tools array that you send to OpenAI, or a whole request that holds one."
    return show(request, "admin/form_page.html", "Import tools", form=form, intro=intro, submit="Import")


class McpImportForm(ActorForm, TokenFields):
    server_url = forms.CharField(label="Server URL", help_text="Its streamable HTTP address, often ending in /mcp.")
    field_order = ["server_url"]


@page(Tool, "import_mcp", detail=False, write=True, methods=["GET", "POST"])
def import_mcp(request: AdminRequest) -> HttpResponse:
    form = McpImportForm(request.actor, request.POST or None)
    if form.is_valid():
        body = {
            "serverUrl": form.cleaned_data["server_url"],
            "auth": form.auth() if form.cleaned_data["token"] else None,
        }
        try:
            tools, skipped = import_from_mcp(request.actor, McpImport.parse(body))
        except Refused as refusal:
            show_refusal(form, refusal, {"serverUrl": "server_url", **TOKEN_ERRORS})
        else:
            if skipped:
                messages.info(request, f"Already imported from this server: {', '.join(skipped)}.")
            return _imported(request, tools)
    intro = "Each tool that the server lists becomes a tool here, answered by that server."
    submit = "Import tools from this server"
    return show(request, "admin/form_page.html", "Import from an MCP server", form=form, intro=intro, submit=submit)


def _imported(request: AdminRequest, tools: list[Tool]) -> HttpResponse:
    messages.success(request, f"Imported {len(tools)} tool{pluralize(len(tools))}.")
    return redirect(reverse("admin:tools_tool_changelist"))
