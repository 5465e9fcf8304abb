from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from evalplatform.errors import Refused
from evalplatform.management import base
from evalplatform.teams.access import operator, roles_of
from evalplatform.teams.keys import create_key
from evalplatform.teams.models import Project


class Command(base.Command):
    help = "Print a new API key, which acts with its owner's role in the project."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("project", metavar="PROJECT")

    def handle(self, *, user: str, project: str, **options: Any) -> None:
        owner, found = User.objects.filter(username=user).first(), Project.objects.filter(slug=project).first()
        if not (owner and found and found.pk in roles_of(owner)):
            raise Refused(f"{user} has no role in {project}. Give one with: evalplatform grant {user} {project} editor")
        self.stdout.write(create_key(operator(found), owner, "From the command line"))
