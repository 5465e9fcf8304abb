"""What every admin form shares."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django import forms
from django.db import transaction
from unfold import widgets

from evalplatform.errors import Forbidden, Refused
from evalplatform.teams.access import Actor

_LOOKS: list[tuple[Any, list[str]]] = [
    ((forms.CheckboxInput, forms.CheckboxSelectMultiple, forms.RadioSelect, forms.HiddenInput), []),
    (forms.FileInput, ["file-input"]),
    (forms.Select, [*widgets.SELECT_CLASSES, "plain-select"]),
    (forms.Textarea, widgets.TEXTAREA_CLASSES),
    (forms.Widget, widgets.INPUT_CLASSES),
]


def style(field: forms.Field) -> forms.Field:
    """Give a plain Django widget the admin's look."""
    widget: Any = getattr(field.widget, "widget", field.widget)
    if not type(widget).__module__.startswith("unfold"):
        classes = next(classes for kind, classes in _LOOKS if isinstance(widget, kind))
        widget.attrs["class"] = " ".join([*classes, widget.attrs.get("class", "")])
    return field


class Styled(forms.BaseForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        self.prepare_fields()
        for field in self.fields.values():
            style(field)

    def prepare_fields(self) -> None:
        """Override to add fields or fill in choices."""


class ActorForm(Styled, forms.Form):
    """A form for a custom page. Its choices come from `self.actor`."""

    def __init__(self, actor: Actor, *args: Any, **kwargs: Any) -> None:
        self.actor = actor
        super().__init__(*args, **kwargs)


class ProjectModelForm(Styled, forms.ModelForm):
    """The form of a ProjectAdmin, which sets `actor`."""

    actor: Actor


@contextmanager
def refusals_shown_on(form: forms.BaseForm, fields: Mapping[str, str] | None = None) -> Iterator[None]:
    """Run a block atomically, and turn its refusal into form errors. `fields` maps API field prefixes to the form's."""
    try:
        with transaction.atomic():
            yield
    except Forbidden:
        raise
    except Refused as refusal:
        show_refusal(form, refusal, fields)


def show_refusal(form: forms.BaseForm, refusal: Refused, fields: Mapping[str, str] | None = None) -> None:
    """For work that waits on the network, and so must not hold a transaction."""
    for problem in refusal.problems:
        name = next((name for prefix, name in (fields or {}).items() if problem.field.startswith(prefix)), None)
        form.add_error(name if name in form.fields else None, problem.message)
