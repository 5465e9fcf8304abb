from typing import Any, ClassVar

from django.conf import settings
from django.db import models
from django.urls import reverse

from evalplatform.fields import Line, Text


class Role(models.IntegerChoices):
    VIEWER = 1
    EDITOR = 2
    ADMIN = 3


class Owned(models.Model):
    """Something in a project. These attributes are all that the permission filter needs to know about it."""

    project_path: ClassVar[str] = "project"
    agent_path: ClassVar[str | None] = None  # leads to the agent whose named editors guard this object
    owner_path: ClassVar[str | None] = None  # leads to the one user who sees this object besides the admins
    read_role: ClassVar[Role] = Role.VIEWER
    write_role: ClassVar[Role] = Role.EDITOR

    class Meta:
        abstract = True

    def get_absolute_url(self) -> str:
        return self.page_url("change")

    def page_url(self, page: str, *args: Any) -> str:
        return reverse(f"admin:{self._meta.app_label}_{self._meta.model_name}_{page}", args=[self.pk, *args])


class Project(Owned):
    project_path = "pk"
    write_role = Role.ADMIN

    slug = models.SlugField(unique=True)
    name = Line()

    def __str__(self) -> str:
        return self.name


class ProjectOwned(Owned):
    project = models.ForeignKey(Project, models.CASCADE, editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)

    class Meta:
        abstract = True


class Membership(ProjectOwned):
    write_role = Role.ADMIN

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True)
    group = models.ForeignKey("auth.Group", models.CASCADE, null=True, blank=True)
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        verbose_name = "member"
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="one_role_per_user"),
            models.UniqueConstraint(fields=["project", "group"], name="one_role_per_group"),
            models.CheckConstraint(condition=models.Q(user=None) ^ models.Q(group=None), name="user_or_group"),
        ]

    def __str__(self) -> str:
        return str(self.member)

    @property
    def member(self) -> Any:
        return self.user or self.group


class Invitation(ProjectOwned):
    """Deleted when it is used."""

    read_role = write_role = Role.ADMIN

    name = Line("for")
    role = models.PositiveSmallIntegerField(choices=Role)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, editable=False, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class ApiKey(ProjectOwned):
    owner_path = "user"
    write_role = Role.VIEWER

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, editable=False)
    name = Line()
    role = models.PositiveSmallIntegerField("highest role", choices=Role, default=Role.ADMIN)
    prefix = models.CharField(max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name


class Secret(ProjectOwned):
    """An encrypted key that is only ever sent to `url`."""

    read_role = write_role = Role.ADMIN

    url = Text()
    ciphertext = models.TextField()

    @classmethod
    def forget_unused(cls, project: Project) -> None:
        """Delete the project's secrets that no row of any table points to."""
        unused = cls.objects.filter(project=project)
        for relation in cls._meta.get_fields(include_hidden=True):
            if isinstance(relation, models.ManyToOneRel):  # a many-to-many field shows here as its own table
                holders = relation.field.model._base_manager.filter(**{relation.field.name: models.OuterRef("pk")})
                unused = unused.filter(~models.Exists(holders))
        # Waiting background work has the ids of its secrets in its parameters, where no query can see them.
        waiting = project.operation_set.filter(status__in=["pending", "running"]).exclude(handler="")
        if unused.exists() and not waiting.exists():
            unused.delete()


class AuditEntry(ProjectOwned):
    read_role = write_role = Role.ADMIN

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    username = Line("who")
    via = models.CharField("through", max_length=20)
    action = Line()
    object_type = Line("kind")
    object_id = models.BigIntegerField(null=True)
    object_name = Line("name")
    detail = Text(blank=True)

    class Meta:
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.username} {self.action} {self.object_name}"
