"""Finding where a draft quotes its cases, which raises their scores without making the agent any better."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from evalplatform.agents.config import AgentConfig
from evalplatform.agents.models import AgentVersion
from evalplatform.values import Value
from evalplatform.words import words
from runs.evolution.parts import whole_text
from runs.evolution.pool import PoolCase, case_pool
from runs.evolution.seen import origin_and_seen

_FEWEST_WORDS = 3  # fewer are repeated by chance
_PASSAGE = 8  # words in a row that make a quotation of a longer text
_LISTED = 20
_SHOWN_LENGTH = 300

Kind = Literal["task", "scoring text"]


class Repeat(Value):
    kind: Kind
    text: str
    case_id: int | None


def repeats_in(draft: AgentVersion) -> list[Repeat]:
    origin, seen = origin_and_seen(draft)
    source = draft.agent.runs.filter(pk=origin.run_id).first() if origin.run_id else None
    cases = [*seen.cases, *case_pool(draft.agent, source)]
    return find_repeats(draft.config, draft.base.config if draft.base else AgentConfig(), cases)


def find_repeats(draft: AgentConfig, base: AgentConfig, cases: Iterable[PoolCase]) -> list[Repeat]:
    """What `base` already says is not held against the draft."""
    new, old = words(whole_text(draft)), words(whole_text(base))

    @cache
    def added(length: int) -> set[tuple[str, ...]]:
        return set(_passages(new, length)) - set(_passages(old, length))

    @cache
    def is_quoted(text: str) -> bool:
        length = min(len(own := words(text)), _PASSAGE)
        return length >= _FEWEST_WORDS and not added(length).isdisjoint(_passages(own, length))

    found: dict[str, Repeat] = {}
    for case in cases:
        for kind, text in _texts(case):
            if text not in found and is_quoted(text):
                found[text] = Repeat(kind=kind, text=text[:_SHOWN_LENGTH], case_id=case.frozen.case_id)
    return list(found.values())[:_LISTED]


def _passages(text: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(text[start:] for start in range(length)), strict=False)


def _texts(case: PoolCase) -> Iterator[tuple[Kind, str]]:
    yield "task", case.task
    for item in case.content.scoring_items:
        yield "scoring text", item.text
        if item.check and item.check.type in ("equals", "contains"):
            yield "scoring text", item.check.value
