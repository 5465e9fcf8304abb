from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from evalplatform import limits
from evalplatform.admin.forms import ActorForm
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.errors import Refused
from evalplatform.teams import invitations, members
from evalplatform.teams.admin.base import PagesOnlyAdmin, role_field
from evalplatform.teams.models import Invitation, Membership, Role

_LIST = "admin:teams_membership_changelist"


class RoleForm(ActorForm):
    role = role_field()


class InvitationForm(ActorForm):
    name = forms.CharField(
        label="Who is it for?",
        max_length=limits.NAME_LENGTH,
        help_text="A reminder for the project’s admins. You send the link yourself.",
    )
    role = role_field(initial=Role.EDITOR)


class GroupForm(ActorForm):
    group = forms.ModelChoiceField(Group.objects.none(), help_text="You can add the groups that you are in.")
    role = role_field(initial=Role.VIEWER)

    def prepare_fields(self) -> None:
        field: Any = self.fields["group"]
        field.queryset = members.groups_offered(self.actor)


@admin.register(Membership, site=site)
class MembershipAdmin(PagesOnlyAdmin):
    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> Any:
        actor = request.actor
        rows = actor.visible(Membership).select_related("user", "group").prefetch_related("group__user_set")
        return show(
            request,
            "teams/members.html",
            "Members",
            memberships=rows.order_by("-role", "pk"),
            invitations=actor.visible(Invitation).select_related("created_by").order_by("pk"),
            has_groups=members.groups_offered(actor).exists(),
            roles=Role.choices,
            now=timezone.now(),
        )


@admin.register(Invitation, site=site)
class InvitationAdmin(PagesOnlyAdmin):
    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> Any:
        return redirect(_LIST)


@page(Membership, "role", methods=["POST"])
def change_role(request: AdminRequest, membership: Membership) -> HttpResponse:
    form = RoleForm(request.actor, request.POST)
    if not form.is_valid():
        raise Refused("Choose viewer, editor or admin.")
    role = form.cleaned_data["role"]
    members.grant(request.actor, membership.member, role)
    messages.success(request, f"{membership} now has the {role.label.lower()} role.")
    return redirect(_LIST)


@page(Membership, "remove", methods=["POST"])
@transaction.atomic
def remove(request: AdminRequest, membership: Membership) -> HttpResponse:
    request.actor.audit("removed", membership)
    members.remove_member(request.actor, membership)
    messages.success(request, f"{membership} was removed from {request.actor.project}.")
    return redirect(_LIST)


@page(Membership, "add_group", detail=False, write=True, methods=["GET", "POST"])
def add_group(request: AdminRequest) -> HttpResponse:
    form = GroupForm(request.actor, request.POST or None)
    if form.is_valid():
        members.grant(request.actor, form.cleaned_data["group"], form.cleaned_data["role"])
        return redirect(_LIST)
    return show(request, "admin/form_page.html", "Add a group", form=form, submit="Add group")


@page(Invitation, "add", detail=False, write=True, methods=["GET", "POST"])
def invite(request: AdminRequest) -> HttpResponse:
    form = InvitationForm(request.actor, request.POST or None)
    if not form.is_valid():
        return show(request, "admin/form_page.html", "Invite someone", form=form, submit="Create link")
    with transaction.atomic():
        invitation, link = invitations.invite(request.actor, **form.cleaned_data)
        request.actor.audit("created", invitation, f"as {invitation.get_role_display().lower()}")
    return show(
        request,
        "teams/shown_once.html",
        f"Invitation for {invitation}",
        label="Invitation link",
        value=request.build_absolute_uri(link),
        advice=f"Whoever opens it joins the project. It works once, for {invitations.LIFETIME.days} days.",
        back=_LIST,
    )


@page(Invitation, "withdraw", methods=["POST"])
@transaction.atomic
def withdraw(request: AdminRequest, invitation: Invitation) -> HttpResponse:
    request.actor.audit("withdrew", invitation)
    invitation.delete()
    return redirect(_LIST)
