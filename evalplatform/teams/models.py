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
        return str(self.user or self.group)


class ApiKey(ProjectOwned):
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


class AuditEntry(ProjectOwned):
    read_role = write_role = Role.ADMIN

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    username = Line()
    via = models.CharField(max_length=20)
    action = Line()
    object_type = Line()
    object_id = models.BigIntegerField(null=True)
    object_name = Line()
    detail = Text(blank=True)

    class Meta:
        verbose_name_plural = "audit trail"

    def __str__(self) -> str:
        return f"{self.username} {self.action} {self.object_name}"
