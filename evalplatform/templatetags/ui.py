"""Small pieces that many admin pages share."""

from typing import Any

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from evalplatform import jsontext
from evalplatform.admin.pages import pages
from evalplatform.admin.site import PROJECT_FIELD
from evalplatform.operations.jobs import NO_WORKER, live_workers
from evalplatform.teams.models import Owned

register = template.Library()


@register.simple_tag(takes_context=True)
def project_field(context: template.Context) -> str:
    """Keeps a form in its project when another browser tab switches to a different one."""
    return format_html('<input type="hidden" name="{}" value="{}">', PROJECT_FIELD, context["actor"].project.slug)


@register.simple_tag(takes_context=True)
def form_guard(context: template.Context) -> str:
    """What every POST form starts with."""
    return CsrfTokenNode().render(context) + project_field(context)


@register.inclusion_tag("includes/tabs.html", takes_context=True)
def object_tabs(context: template.Context, obj: Owned) -> dict[str, Any]:
    tabs = sorted((page for page in pages[type(obj)] if page.tab), key=lambda page: page.order)
    # A page without a tab of its own names the one that it belongs to.
    path = obj.page_url(context["under_tab"]) if "under_tab" in context else context["request"].path
    return {"tabs": [(page.tab, obj.page_url(page.name)) for page in tabs], "path": path}


@register.simple_tag
def worker_notice() -> str:
    """For pages that wait on background work."""
    return "" if live_workers("runs") else format_html('<p class="notice warn" role="status">{}</p>', NO_WORKER)


@register.simple_tag(takes_context=True)
def can_edit(context: template.Context, obj: Owned) -> bool:
    return context["actor"].can_edit(obj)


@register.filter
def page_url(obj: Owned, page: str) -> str:
    return obj.page_url(page)


@register.filter
def pretty_json(value: Any) -> str:
    return jsontext.readable(value, indent=2)
