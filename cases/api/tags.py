from django.db.models import QuerySet
from django_filters import CharFilter, FilterSet

from cases import tagging
from cases.models import Tag, with_case_count
from cases.rows import TagName
from evalplatform.api.base import Resource, verb
from evalplatform.values import Id, Value


class TagBody(Value):
    name: TagName


class TagMergeBody(Value):
    into_tag_id: Id


class TagReply(Value):
    id: int
    name: str
    case_count: int


class TagFilters(FilterSet):
    name = CharFilter()


class Tags(Resource):
    """Labels for cases. Changing one needs the right to edit every case that carries it."""

    path = collection = "tags"
    model = Tag
    body = TagBody
    reply = TagReply
    filterset = TagFilters

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return with_case_count(queryset)

    def present(self, obj: Tag) -> TagReply:
        return TagReply.model_validate(obj, from_attributes=True)

    def save(self, obj: Tag, body: TagBody) -> None:
        tagging.name_tag(self.actor, obj, body.name)

    def remove(self, obj: Tag) -> None:
        tagging.delete_tag(self.actor, obj)


@verb(Tags, "merge", body=TagMergeBody, reply=TagReply)
def merge(view: Tags, tag: Tag, body: TagMergeBody) -> TagReply:
    """Give this tag's cases another tag, and delete this one."""
    tagging.merge_tag(view.actor, tag, view.actor.pick(Tag, body.into_tag_id, "intoTagId"))
    return view.present(view.rows().get(pk=body.into_tag_id))
