"""Renaming and merging a tag."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from cases import tagging
from cases.admin.scope import address
from cases.models import Tag
from evalplatform import limits
from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest


class NameForm(ActorForm):
    name = forms.CharField(label="Name", max_length=limits.NAME_LENGTH)


class MergeForm(ActorForm):
    into = forms.CharField(
        label="Merge into",
        widget=forms.TextInput({"list": "tag-names", "autocomplete": "off"}),
        help_text="Its cases get that tag instead, and this one is deleted.",
    )

    def clean_into(self) -> Tag:
        name = self.cleaned_data["into"]
        if not (tag := self.actor.visible(Tag).filter(name=name).first()):
            raise forms.ValidationError(f"There is no tag named “{name}”.")
        return tag


@page(Tag, "add", detail=False, write=True, methods=("GET", "POST"))
def add(request: AdminRequest) -> HttpResponse:
    form = NameForm(request.actor, request.POST or None)
    if _named(request, form, Tag(project=request.actor.project), "created"):
        return redirect("admin:cases_tag_changelist")
    return show(request, "admin/form_page.html", "Add tag", form=form, submit="Save")


@page(Tag, "change", methods=("GET", "POST"))
def change(request: AdminRequest, tag: Tag) -> HttpResponse:
    form = NameForm(request.actor, request.POST or None, initial={"name": tag.name})
    if _named(request, form, tag, "changed"):
        return redirect("admin:cases_tag_changelist")
    return _show(request, tag, form, MergeForm(request.actor))


@page(Tag, "merge", methods=("POST",))
def merge(request: AdminRequest, tag: Tag) -> HttpResponse:
    form = MergeForm(request.actor, request.POST)
    if form.is_valid():
        with refusals_shown_on(form, {"intoTagId": "into"}):
            tagging.merge_tag(request.actor, tag, form.cleaned_data["into"])
            messages.success(request, f"Merged “{tag}” into “{form.cleaned_data['into']}”.")
            return redirect("admin:cases_tag_changelist")
    return _show(request, tag, NameForm(request.actor, initial={"name": tag.name}), form)


def _show(request: AdminRequest, tag: Tag, form: NameForm, merge: MergeForm) -> HttpResponse:
    context: dict[str, Any] = {
        "count": tag.cases.count(),
        "cases_url": address("changelist", request.actor.project, tag=tag.pk),
        "reserved": tagging.reserved_dataset(request.actor, tag.cases.all()),
    }
    return show(request, "cases/tag.html", f"Tag “{tag}”", tag=tag, form=form, merge=merge, **context)


def _named(request: AdminRequest, form: NameForm, tag: Tag, action: str) -> bool:
    if form.is_valid():
        with refusals_shown_on(form, {"name": "name"}):
            tagging.name_tag(request.actor, tag, form.cleaned_data["name"])
            request.actor.audit(action, tag)
            messages.success(request, f"Saved “{tag}”.")
    return form.is_valid()
