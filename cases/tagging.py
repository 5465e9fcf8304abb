"""Tags belong to a project, so changing one changes cases in every dataset that uses it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from cases.models import Case, Dataset, Tag, batches
from evalplatform import limits
from evalplatform.bulk import insert_rows
from evalplatform.errors import Conflict, Forbidden, Refused
from evalplatform.teams.access import Actor

Tagging = Case.tags.through

_LISTED_NAME = re.compile(r'\s*"((?:[^"]|"")+)"\s*(?=[,;\n]|$)|([^,;\n]+)')
_NEEDS_QUOTES = re.compile(r'[,;\n]|^["\[\s]|\s$')


def split_names(text: str) -> list[str]:
    """Names between commas, semicolons or line breaks. One that holds any of those is in double quotes."""
    names = (quoted.replace('""', '"') or bare.strip() for quoted, bare in _LISTED_NAME.findall(text))
    return [name for name in names if name]


def join_names(names: Iterable[str]) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name for name in names)


def tags_by_case(case_ids: Sequence[int]) -> dict[int, dict[str, int]]:
    """The ids of each case's tags by name, in the order that they were given."""
    tags: dict[int, dict[str, int]] = defaultdict(dict)
    links = Tagging.objects.filter(case__in=case_ids).order_by("pk")
    for case_id, name, tag_id in links.values_list("case", "tag__name", "tag"):
        tags[case_id][name] = tag_id
    return tags


def tag_new_cases(actor: Actor, names: Mapping[int, Sequence[str]]) -> None:
    ids = _tag_ids(actor, (name for of_case in names.values() for name in of_case))
    _link([(case_id, ids[name]) for case_id, of_case in names.items() for name in of_case])


def retag(actor: Actor, cases: QuerySet[Case], *, add: Sequence[str], remove: Sequence[str]) -> None:
    Tagging.objects.filter(case__in=cases, tag__name__in=remove).delete()
    case_ids = cases.values_list("pk", flat=True)
    _link([(case_id, tag_id) for tag_id in _tag_ids(actor, add).values() for case_id in case_ids])
    counts = Tagging.objects.filter(case__in=cases).values("case").annotate(tags=Count("pk"))
    if add and counts.filter(Q(tags__gt=limits.TAGS_PER_CASE)).exists():
        raise Refused(f"A case may have at most {limits.TAGS_PER_CASE} tags.", "add")
    audit_by_dataset(actor, "changed tags in", cases, [f"+{name}" for name in add] + [f"−{name}" for name in remove])


def name_tag(actor: Actor, tag: Tag, name: str) -> None:
    if tag.pk:
        require_edit_of_all(actor, tag.cases.all())
    if actor.visible(Tag).filter(name=name).exclude(pk=tag.pk).exists():
        raise Conflict(f"There is already a tag named “{name}”. Merge the two instead.", "name")
    tag.name = name
    tag.save()


@transaction.atomic
def merge_tag(actor: Actor, tag: Tag, into: Tag) -> None:
    if tag == into:
        raise Refused("Choose another tag to merge into.", "intoTagId")
    require_edit_of_all(actor, tag.cases.all())
    Tagging.objects.filter(tag=tag).exclude(case__in=into.cases.all()).update(tag=into)
    actor.audit("merged", tag, f"into {into}")
    tag.delete()


def delete_tag(actor: Actor, tag: Tag) -> None:
    require_edit_of_all(actor, tag.cases.all())
    tag.delete()


def reserved_dataset(actor: Actor, cases: QuerySet[Case]) -> Dataset | None:
    """One that holds some of the cases and that the actor may not edit."""
    return actor.visible(Dataset).exclude(pk__in=actor.editable(Dataset)).filter(pk__in=cases.values("dataset")).first()


def require_edit_of_all(actor: Actor, cases: QuerySet[Case]) -> None:
    if reserved := reserved_dataset(actor, cases):
        raise Forbidden(f"This would change cases in “{reserved}”, which only that agent's editors and admins may do.")


def audit_by_dataset(actor: Actor, action: str, cases: QuerySet[Case], changes: Sequence[str] = ()) -> None:
    counts = dict(cases.values_list("dataset").annotate(Count("pk")))
    for dataset in Dataset.objects.filter(pk__in=counts):
        actor.audit(action, dataset, " ".join([f"{counts[dataset.pk]:,} selected", *changes]))


def _tag_ids(actor: Actor, names: Iterable[str]) -> dict[str, int]:
    ids: dict[str, int] = {}
    for batch in batches(list(dict.fromkeys(names))):
        Tag.objects.bulk_create([Tag(project=actor.project, name=name) for name in batch], ignore_conflicts=True)
        ids.update(actor.visible(Tag).filter(name__in=batch).values_list("name", "pk"))
    return ids


def _link(pairs: Sequence[tuple[int, int]]) -> None:
    insert_rows(Tagging, ["case_id", "tag_id"], pairs, "ON CONFLICT DO NOTHING")
