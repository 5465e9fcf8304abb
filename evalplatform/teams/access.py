"""The one permission filter. Admin, API, forms and background work all reach rows through an Actor."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.apps import apps
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max, Q, QuerySet

from evalplatform import limits
from evalplatform.errors import Forbidden, Refused
from evalplatform.teams.models import AuditEntry, Membership, Owned, Project, Role, Secret


def roles_of(user: User) -> dict[int, Role]:
    """The user's highest role, held directly or through a group, by project id."""
    if not user.is_active:
        return {}
    if user.is_superuser:
        return dict.fromkeys(Project.objects.values_list("pk", flat=True), Role.ADMIN)
    memberships = Membership.objects.filter(Q(user=user) | Q(group__user=user))
    return {project: Role(role) for project, role in memberships.values_list("project").annotate(Max("role"))}


@dataclass(frozen=True)
class Actor:
    """Someone acting in one project. `user` is None for the operator's own command line."""

    user: User | None
    project: Project
    role: Role
    via: str = "admin"

    @property
    def is_editor(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def is_admin(self) -> bool:
        return self.role >= Role.ADMIN

    def restrict[M: Owned](self, queryset: QuerySet[M], *, write: bool = False) -> QuerySet[M]:
        model = queryset.model
        if self.role < (model.write_role if write else model.read_role):
            return queryset.none()
        queryset = queryset.filter(**{model.project_path: self.project.pk})
        if model.owner_path and not self.is_admin:
            queryset = queryset.filter(**{model.owner_path: self.user})
        if write and model.agent_path and not self.is_admin:
            agents = apps.get_model("agents", "Agent").objects
            reserved = agents.filter(project=self.project, editors__isnull=False).exclude(editors=self.user)
            queryset = queryset.exclude(**{f"{model.agent_path}__in": reserved.values("pk")})
        return queryset

    def visible[M: Owned](self, model: type[M]) -> QuerySet[M]:
        return self.restrict(model._default_manager.all())

    def editable[M: Owned](self, model: type[M]) -> QuerySet[M]:
        return self.restrict(model._default_manager.all(), write=True)

    def can_edit(self, obj: Owned) -> bool:
        return self.editable(type(obj)).filter(pk=obj.pk).exists()

    def require(self, role: Role) -> None:
        if self.role < role:
            raise Forbidden(f"This needs the {role.label.lower()} role in the project.")

    def require_edit(self, obj: Owned) -> None:
        self.require(obj.write_role)
        if not self.can_edit(obj):
            raise Forbidden("Only this agent's own editors and the project's admins may do this.")

    def pick[M: Owned](self, model: type[M], pk: int, field: str = "") -> M:
        """The object that a request names by id. Another project's object is refused like one that is missing."""
        return self.pick_all(model, [pk], field)[0]

    def pick_all[M: Owned](self, model: type[M], pks: Sequence[int], field: str = "") -> list[M]:
        found = self.visible(model).in_bulk([pk for pk in pks if 0 < pk <= limits.LARGEST_ID])
        if missing := [pk for pk in pks if pk not in found]:
            raise Refused(f"This project has no {model._meta.verbose_name} with id {missing[0]}.", field)
        return [found[pk] for pk in pks]

    def audit(self, action: str, obj: Owned, detail: str = "") -> None:
        """Record a change. `action` reads as a verb in the past: "created", "stopped"."""
        AuditEntry.objects.create(
            project=self.project,
            user=self.user,
            username=self.user.username if self.user else "operator",
            via=self.via,
            action=action,
            object_type=str(obj._meta.verbose_name),
            object_id=obj.pk,
            object_name=str(obj)[: limits.NAME_LENGTH],
            detail=detail,
        )
        # Every change passes through here, and any of them may have dropped the last use of a secret.
        transaction.on_commit(lambda: Secret.forget_unused(self.project), robust=True)


def operator(project: Project) -> Actor:
    return Actor(None, project, Role.ADMIN, via="command line")
