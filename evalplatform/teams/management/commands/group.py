from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser
from django.db import transaction

from evalplatform.errors import Refused
from evalplatform.management import base
from evalplatform.teams import members
from evalplatform.teams.access import operator


class Command(base.Command):
    help = "Change who is in a group, creating it if it is new, and list its people."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="GROUP")
        parser.add_argument("--add", nargs="+", default=[], metavar="USER")
        parser.add_argument("--remove", nargs="+", default=[], metavar="USER")

    def handle(self, *, name: str, add: list[str], remove: list[str], **options: Any) -> None:
        users = User.objects.in_bulk(add + remove, field_name="username")
        if unknown := [username for username in add + remove if username not in users]:
            raise Refused(f"There is no user {unknown[0]}. Invite them, or use: evalplatform grant")
        with transaction.atomic():
            group = members.group_named(name)
            group.user_set.add(*(users[username] for username in add))
            group.user_set.remove(*(users[username] for username in remove))
            changes = [f"added {username}" for username in add] + [f"removed {username}" for username in remove]
            for membership in group.membership_set.all() if changes else []:
                operator(membership.project).audit("changed", membership, ", ".join(changes))
                members.revoke_keys_of_former_members(membership.project)
        for user in group.user_set.order_by("username"):
            self.stdout.write(user.username)
