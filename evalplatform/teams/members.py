"""Who belongs to a project, and in which role."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, Q, QuerySet

from evalplatform.errors import Conflict, Refused
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.models import ApiKey, Membership, Project, Role


def set_role(actor: Actor, member: User | Group, role: Role) -> Membership:
    actor.require(Role.ADMIN)
    with _keeping_an_admin(actor):
        membership, _ = Membership.objects.update_or_create(
            project=actor.project,
            user=member if isinstance(member, User) else None,
            group=member if isinstance(member, Group) else None,
            defaults={"role": role},
        )
    return membership


@transaction.atomic
def grant(actor: Actor, member: User | Group, role: Role) -> None:
    """Set a role and audit it. The API audits by itself."""
    actor.audit("set the role of", set_role(actor, member, role), f"to {role.label.lower()}")


def remove_member(actor: Actor, membership: Membership) -> None:
    actor.require(Role.ADMIN)
    with _keeping_an_admin(actor):
        membership.delete()
        revoke_keys_of_former_members(actor.project)


def revoke_keys_of_former_members(project: Project) -> None:
    """Their keys have already stopped working. Deleting them keeps them from coming back with a new role."""
    for user in User.objects.filter(apikey__project=project, is_active=True).distinct():
        if project.pk not in roles_of(user):
            ApiKey.objects.filter(project=project, user=user).delete()


def groups_offered(actor: Actor) -> QuerySet[Group]:
    """Groups span projects, so an admin is shown only those they are in."""
    groups = actor.user.groups.all() if actor.user and not actor.user.is_superuser else Group.objects.all()
    return groups.exclude(membership__project=actor.project).order_by("name")


def new_project(slug: str, name: str) -> Project:
    return _created(Project(slug=slug, name=name))


def user_named(username: str) -> User:
    """Nobody can log in to a new one until its password is set."""
    found = User.objects.filter(username=User.normalize_username(username)).first()
    return found or _created(User(username=username, password=make_password(None)))


def group_named(name: str) -> Group:
    return Group.objects.filter(name=name).first() or _created(Group(name=name))


def _created[Row: Model](row: Row) -> Row:
    try:
        row.full_clean()
    except ValidationError as error:
        raise Refused(f"Cannot create this {row._meta.verbose_name}. {' '.join(error.messages)}") from None
    row.save()
    return row


@contextmanager
def _keeping_an_admin(actor: Actor) -> Iterator[None]:
    admins = Membership.objects.filter(project=actor.project, role=Role.ADMIN)
    admins = admins.filter(Q(user__is_active=True) | Q(group__user__is_active=True))
    with transaction.atomic():
        # The lock keeps two admins from each removing the other.
        Project.objects.select_for_update().get(pk=actor.project.pk)
        # The operator is not held to this, having the command line to put it right.
        guarded = actor.user and admins.exists()
        yield
        if guarded and not admins.exists():
            raise Conflict("A project needs at least one admin. Make someone else an admin first.")
