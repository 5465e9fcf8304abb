from typing import Any

from django import template
from django.utils.html import format_html, format_html_join

from cases.forms.parts import shown_value
from cases.models import Tag
from tools.models import Store, Tool

register = template.Library()
register.filter(shown_value)

_SUGGESTED = 1000
_NAMES: dict[str, tuple[Any, str]] = {
    "tag": (Tag, "name"),
    "tool": (Tool, "tool_name"),
    "store": (Store, "display_name"),
}


@register.simple_tag(takes_context=True)
def suggestions(context: template.Context, kind: str) -> str:
    """The names that a control with `list="<kind>-names"` suggests."""
    model, column = _NAMES[kind]
    names = context["actor"].visible(model).order_by(column).values_list(column).distinct()[:_SUGGESTED]
    return format_html(
        '<datalist id="{}-names">{}</datalist>', kind, format_html_join("", '<option value="{}">', names)
    )
