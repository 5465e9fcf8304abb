from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.management.base import CommandParser
from django.db import transaction
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from evalplatform.management import base
from evalplatform.teams import members
from evalplatform.teams.access import operator
from evalplatform.teams.models import Project, Role


class Command(base.Command):
    help = "Set a role, creating the user and the project if they are new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("project", metavar="PROJECT", help="the project's short name, such as support-bot")
        parser.add_argument("role", metavar="ROLE", type=str.upper, choices=Role.names, help="viewer, editor or admin")
        parser.add_argument("--group", action="store_true", help="USER names a group")

    def handle(self, *, user: str, project: str, role: str, group: bool, **options: Any) -> None:
        with transaction.atomic():
            found = Project.objects.filter(slug=project).first() or members.new_project(project, project)
            member = members.group_named(user) if group else members.user_named(user)
            members.grant(operator(found), member, Role[role])
        self.stdout.write(f"{member} has the {role.lower()} role in {project}.")
        if isinstance(member, User) and not member.has_usable_password():
            self.stdout.write(f"They choose a password at this link, which works once, for 3 days:\n{_link(member)}")


def _link(user: User) -> str:
    arguments = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return (settings.PUBLIC_URL or "http://127.0.0.1:8000") + reverse("set_password", args=arguments)
