"""Members, invitations, keys and the audit trail. A key cannot make keys, which would outlive its own revocation."""

from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django_filters.filters import CharFilter
from django_filters.filterset import FilterSet

from evalplatform.api.base import Resource
from evalplatform.errors import Refused
from evalplatform.fields import storable
from evalplatform.teams import invitations, members
from evalplatform.teams.models import ApiKey, AuditEntry, Invitation, Membership, Role
from evalplatform.values import Name, Value

RoleName = Literal["viewer", "editor", "admin"]


def _role_name(role: int) -> Any:
    return Role(role).name.lower()


class MemberBody(Value):
    role: RoleName


class NewMemberBody(MemberBody):
    group: Name


class MemberReply(MemberBody):
    id: int
    username: str | None
    group: str | None


class Members(Resource):
    """People and groups with a role. Creating adds a group that you are in; a person joins by invitation."""

    path = collection = "members"
    model = Membership
    body = MemberBody
    create_body = NewMemberBody
    reply = MemberReply

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.select_related("user", "group")

    def present(self, obj: Membership) -> MemberReply:
        username, group = (str(obj), None) if obj.user else (None, str(obj))
        return MemberReply(id=obj.pk, role=_role_name(obj.role), username=username, group=group)

    def save(self, obj: Membership, body: Any) -> Membership:
        member = obj.member if obj.pk else members.groups_offered(self.actor).filter(name=storable(body.group)).first()
        if not member:
            raise Refused("You are in no such group, or it already has a role here.", "group")
        return members.set_role(self.actor, member, Role[body.role.upper()])

    def remove(self, obj: Membership) -> None:
        members.remove_member(self.actor, obj)


class InvitationBody(Value):
    display_name: Name
    role: RoleName


class InvitationReply(InvitationBody):
    id: int
    expires_at: datetime
    url: str | None


class Invitations(Resource):
    """Single-use links to join the project. Only the reply to creating one has its `url`."""

    path = collection = "invitations"
    model = Invitation
    body = InvitationBody
    reply = InvitationReply
    offers = ("list", "create", "retrieve", "destroy")

    url: str | None = None

    def present(self, obj: Invitation) -> InvitationReply:
        role = _role_name(obj.role)
        return InvitationReply(id=obj.pk, display_name=obj.name, role=role, expires_at=obj.expires_at, url=self.url)

    def save(self, obj: Invitation, body: InvitationBody) -> Invitation:
        invitation, link = invitations.invite(self.actor, body.display_name, Role[body.role.upper()])
        self.url = self.request.build_absolute_uri(link)
        return invitation


class ApiKeyReply(Value):
    id: int
    display_name: str
    username: str
    role: RoleName
    prefix: str
    created_at: datetime


class ApiKeys(Resource):
    """Your keys, or everyone's for an admin. Deleting revokes: an admin's key any key, another key only itself."""

    path = collection = "apiKeys"
    model = ApiKey
    reply = ApiKeyReply
    offers = ("list", "retrieve", "destroy")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.select_related("user")

    def present(self, obj: ApiKey) -> ApiKeyReply:
        return ApiKeyReply(
            id=obj.pk,
            display_name=obj.name,
            username=obj.user.username,
            role=_role_name(obj.role),
            prefix=obj.prefix,
            created_at=obj.created_at,
        )

    def remove(self, obj: ApiKey) -> None:
        if obj != self.request.auth:
            self.actor.require(Role.ADMIN)
        obj.delete()


class AuditEntryReply(Value):
    id: int
    created_at: datetime
    username: str
    via: str
    action: str
    object_type: str
    object_id: int | None
    object_name: str
    detail: str


class AuditFilter(FilterSet):
    username = CharFilter()
    action = CharFilter()
    objectType = CharFilter("object_type")


class AuditEntries(Resource):
    """Every change made through the admin, the API or the command line, oldest first. For admins."""

    path = collection = "auditEntries"
    model = AuditEntry
    reply = AuditEntryReply
    filterset = AuditFilter
    offers = ("list", "retrieve")

    def present(self, obj: AuditEntry) -> AuditEntryReply:
        return AuditEntryReply.model_validate(obj, from_attributes=True)
