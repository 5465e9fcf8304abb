from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.errors import Refused
from evalplatform.fields import TextFormField
from evalplatform.llm.forms import ModelSpecField
from evalplatform.teams.access import Actor
from tools.admin import kind_forms
from tools.admin.fields import ArgumentFields
from tools.admin.store_form import StoreToolForm
from tools.data import as_text
from tools.kinds import KINDS
from tools.library import save_implementation
from tools.models import Tool, ToolImplementation
from tools.trial import ToolTrial, try_implementation

_FORMS: dict[str, type[kind_forms.KindForm]] = {
    "lookup": kind_forms.LookupForm,
    "store": StoreToolForm,
    "simulated": kind_forms.SimulatedForm,
    "interactive": kind_forms.InteractiveForm,
    "endpoint": kind_forms.EndpointForm,
    "mcp": kind_forms.McpForm,
}


@admin.register(ToolImplementation, site=site)
class ToolImplementationAdmin(ProjectAdmin):
    list_display = ["display_name", "tool", "kind"]
    list_select_related = ["tool"]

    def get_queryset(self, request: AdminRequest) -> Any:
        return super().get_queryset(request).defer("stored_config")


class TryForm(ActorForm):
    def __init__(self, actor: Actor, implementation: ToolImplementation, data: Any = None) -> None:
        self.kind = implementation.kind
        self.arguments = ArgumentFields(implementation.tool.parameters)
        super().__init__(actor, data, prefix="try")

    def prepare_fields(self) -> None:
        self.fields.update(self.arguments.fields(described=True))
        if self.kind == "interactive":
            self.fields["user_model_spec"] = ModelSpecField(
                self.actor, only={"can_play_user": True}, label="User model"
            )
            self.fields["persona"] = TextFormField(required=False, widget=kind_forms.lines(2))
        elif self.kind in ("store", "endpoint"):
            hint = "Optional. Tries with the same session name count as one conversation, whichever tool they call."
            self.fields["session_id"] = forms.CharField(
                label="Session", help_text=hint, required=False, empty_value=None
            )

    def trial(self) -> ToolTrial:
        settings = {name: value for name, value in self.cleaned_data.items() if name in ToolTrial.model_fields}
        return ToolTrial.parse(settings | {"arguments": self.arguments.read(self.cleaned_data)})


@page(ToolImplementation, "add", detail=False, write=True, methods=["GET", "POST"])
def add(request: AdminRequest) -> HttpResponseBase:
    tools, tool_id, kind = request.actor.visible(Tool), request.GET.get("tool"), request.GET.get("kind")
    if not tool_id:
        choices = tools.only("display_name").order_by("display_name")
        return show(request, "tools/choose_tool.html", "Create an implementation", tools=choices)
    try:
        tool = get_object_or_404(tools, pk=tool_id)
    except ValueError:
        raise Http404 from None
    if kind not in KINDS:
        return show(request, "tools/choose_kind.html", f"How are calls to {tool} answered?", tool=tool, kinds=KINDS)
    return change(request, ToolImplementation(tool=tool, kind=kind))


@page(ToolImplementation, "change", methods=["GET", "POST"])
def change(request: AdminRequest, implementation: ToolImplementation) -> HttpResponse:
    actor, kind, saved = request.actor, KINDS[implementation.kind], bool(implementation.pk)
    title = f"{implementation.display_name or 'New implementation'} for {implementation.tool}"
    form = _FORMS[implementation.kind](actor, implementation, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_shown_on(form, form.error_fields()):
            save_implementation(actor, implementation, form.body())
            actor.audit("changed" if saved else "created", implementation)
            messages.success(request, f"“{implementation}” is saved.")
            return redirect(implementation)
    try_form = TryForm(actor, implementation) if saved else None
    context = {"implementation": implementation, "kind": kind, "form": form, "try_form": try_form}
    return show(request, "tools/implementation.html", title, **context)


@page(ToolImplementation, "try", methods=["POST"])
def try_it(request: AdminRequest, implementation: ToolImplementation) -> HttpResponse:
    form = TryForm(request.actor, implementation, request.POST)
    context: dict[str, Any] = {"problems": [f"{field.label}: {error}" for field in form for error in field.errors]}
    if form.is_valid():
        try:
            outcome, changes = try_implementation(request.actor, implementation, form.trial())
        except Refused as refusal:
            context["problems"] = [str(refusal)]
        else:
            context |= {"error": outcome.error, "output": as_text(outcome.output, indent=2), "changes": changes}
    return render(request, "tools/try_outcome.html", context)


@page(ToolImplementation, "make_default", methods=["POST"])
def make_default(request: AdminRequest, implementation: ToolImplementation) -> HttpResponse:
    tool = implementation.tool
    tool.default_implementation = implementation
    tool.save(update_fields=["default_implementation"])
    request.actor.audit("changed", tool, "default implementation")
    return redirect(tool)
