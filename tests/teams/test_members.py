import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client
from django.utils import timezone

from evalplatform.teams.access import roles_of
from evalplatform.teams.models import ApiKey, AuditEntry, Invitation, Membership, Project, Role

pytestmark = pytest.mark.both_databases

MEMBERS = "/admin/teams/membership/"
ACCOUNT = {"username": "newcomer", "password1": "a long new password", "password2": "a long new password"}


def membership(member):
    return Membership.objects.get(user=member.user)


def invite(admin, role=Role.EDITOR):
    page = admin.client.post("/admin/teams/invitation/add/", {"name": "A colleague", "role": role})
    return re.search(r"http://testserver(/account/join/[\w-]+/)", page.text)[1]


def test_an_admin_changes_a_role_and_the_members_key_follows(admin, editor):
    editor.api.get("invitations", 403)

    admin.client.post(membership(editor).page_url("role"), {"role": Role.ADMIN})

    assert editor.api.get("invitations")["invitations"] == []


def test_the_last_admin_can_neither_leave_nor_step_down(admin):
    own = membership(admin)

    assert "at least one admin" in admin.client.post(own.page_url("remove")).text
    assert admin.client.post(own.page_url("role"), {"role": Role.VIEWER}).status_code == 409
    admin.api.patch(f"members/{own.pk}", {"role": "editor"}, 409)
    admin.api.delete(f"members/{own.pk}", 409)
    assert membership(admin).role == Role.ADMIN
    assert not AuditEntry.objects.exists()


def test_an_empty_group_does_not_count_as_an_admin(project, admin, viewer):
    group = Group.objects.create(name="Leads")
    Membership.objects.create(project=project, group=group, role=Role.ADMIN)
    admin.api.delete(f"members/{membership(admin).pk}", 409)

    viewer.user.groups.add(group)

    admin.api.delete(f"members/{membership(admin).pk}")
    assert roles_of(viewer.user) == {project.pk: Role.ADMIN}


def test_removing_a_member_ends_their_access_and_their_keys(admin, editor):
    admin.client.post(membership(editor).page_url("remove"))

    assert editor.client.get(MEMBERS).status_code == 403
    editor.api.get("members", 401)
    assert not ApiKey.objects.filter(user=editor.user).exists()


def test_an_admin_is_offered_only_their_own_groups(project, admin, outsider):
    own, foreign = Group.objects.create(name="Support"), Group.objects.create(name="Skunkworks")
    admin.user.groups.add(own)
    outsider.user.groups.add(foreign)

    form = admin.client.get(f"{MEMBERS}add-group/").text
    assert "Support" in form and "Skunkworks" not in form
    admin.client.post(f"{MEMBERS}add-group/", {"group": foreign.pk, "role": Role.VIEWER})
    admin.api.create("members", {"group": "Skunkworks", "role": "viewer"}, 400)
    assert project.pk not in roles_of(outsider.user)
    assert admin.api.create("members", {"group": "Support", "role": "viewer"})["group"] == "Support"


def test_an_invitation_creates_one_account_once(project, admin):
    link, newcomer = invite(admin), Client()

    assert "Join Shop" in newcomer.get(link).text
    assert newcomer.post(link, ACCOUNT, follow=True).status_code == 200
    assert roles_of(User.objects.get(username="newcomer")) == {project.pk: Role.EDITOR}
    assert Client().post(link, ACCOUNT | {"username": "second"}).status_code == 404
    assert not User.objects.filter(username="second").exists()
    assert AuditEntry.objects.filter(username="newcomer", action="joined").exists()


def test_a_weak_password_leaves_the_invitation_unused(admin):
    page = Client().post(invite(admin), ACCOUNT | {"password1": "short", "password2": "short"})

    assert "too short" in page.text
    assert Invitation.objects.count() == 1


def test_an_existing_account_joins_by_a_link_from_the_api(project, admin, outsider):
    created = admin.api.create("invitations", {"displayName": "A partner", "role": "viewer"})
    assert admin.api.get(f"invitations/{created['id']}")["url"] is None

    outsider.client.get(created["url"])
    assert project.pk not in roles_of(outsider.user)
    outsider.client.post(created["url"])
    assert roles_of(outsider.user)[project.pk] == Role.VIEWER


def test_opening_ones_own_invitation_neither_spends_it_nor_demotes(admin):
    admin.client.post(invite(admin, Role.VIEWER))

    assert membership(admin).role == Role.ADMIN
    assert Invitation.objects.count() == 1


@pytest.mark.parametrize("ending", ["expired", "withdrawn", "author demoted"])
def test_an_invitation_ends(admin, ending):
    link = invite(admin)
    if ending == "expired":
        Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    elif ending == "withdrawn":
        admin.client.post(Invitation.objects.get().page_url("withdraw"))
    else:
        Membership.objects.update(role=Role.EDITOR)

    assert Client().post(link, ACCOUNT).status_code == 404
    assert User.objects.count() == 1


def test_an_admin_creates_and_renames_a_project(admin, editor):
    assert editor.client.post("/admin/teams/project/add/", {"name": "Mine", "slug": "mine"}).status_code == 403
    assert "is taken" in admin.client.post("/admin/teams/project/add/", {"name": "Again", "slug": "shop"}).text

    admin.client.post("/admin/teams/project/add/", {"name": "Travel", "slug": "travel"})
    travel = Project.objects.get(slug="travel")
    admin.client.post(travel.get_absolute_url(), {"name": "Trips"})

    assert Project.objects.get(slug="travel").name == "Trips"
    assert roles_of(admin.user)[travel.pk] == Role.ADMIN
    assert "Trips" not in editor.client.get("/admin/teams/project/").text


def test_a_form_for_a_project_that_the_user_has_left_is_not_saved_in_another(admin, outsider):
    form = {"name": "Stale", "role": Role.VIEWER, "_project": "other"}

    assert admin.client.post("/admin/teams/invitation/add/", form).status_code == 404
    assert not Invitation.objects.exists()


def test_the_audit_trail_shows_admin_and_api_changes_to_admins_only(admin, editor, viewer):
    admin.client.post(membership(editor).page_url("role"), {"role": Role.VIEWER})
    admin.api.delete(f"members/{membership(editor).pk}")

    entries = admin.api.get("auditEntries")["auditEntries"]
    assert [(entry["via"], entry["objectName"]) for entry in entries] == [("admin", "editor"), ("API", "editor")]
    through_api = admin.client.get("/admin/teams/auditentry/?via=API").text
    assert "deleted" in through_api and "to viewer" not in through_api
    assert viewer.client.get("/admin/teams/auditentry/").status_code == 403
