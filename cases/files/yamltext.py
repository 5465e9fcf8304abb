"""YAML as JSON values, built from the parser's events.

PyYAML's own loader expands aliases without bound, keeps only the last of two equal keys, and follows YAML 1.1, where
`no` is false, `12:30` is 750 and `010` is 8.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from evalplatform import jsontext, limits
from evalplatform.errors import Refused

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NODE_SIZE = 16  # what a value counts for besides its text
_TOO_DEEP = f"it may nest at most {limits.JSON_DEPTH} levels deep"
_REWORDED = {
    "exceeded maximum nesting depth": _TOO_DEEP,
    "found character that cannot start any token": "indent with spaces, and put text that starts with @ or ` in quotes",
}


def load_documents(data: bytes) -> Iterator[Any]:
    try:
        yield from _Builder(data).documents()
    except yaml.MarkedYAMLError as error:
        problem = _REWORDED.get(error.problem or "", error.problem)
        raise Refused(f"{_place(error.problem_mark)} is not valid YAML: {problem}.", "file") from None
    except yaml.YAMLError:
        raise Refused("This YAML file is not UTF-8 text, or holds a control character.", "file") from None


def _place(mark: Any) -> str:
    return f"Line {mark.line + 1}, column {mark.column + 1}"


def _refusal(event: Any, message: str) -> Refused:
    return Refused(f"{_place(event.start_mark)}: {message}", "file")


class _Builder:
    def __init__(self, data: bytes) -> None:
        self.next_event: Any = yaml.CBaseLoader(data).get_event
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0  # as if every alias were written out

    def documents(self) -> Iterator[Any]:
        while event := self.next_event():
            if isinstance(event, yaml.NodeEvent):
                document = self.value(event, 1)
                if self.anchors:
                    self.check_depth(event, document)
                    self.anchors = {}
                yield document

    def value(self, event: Any, depth: int) -> Any:
        kind, before = type(event), self.size
        if kind is yaml.AliasEvent:
            return self.alias(event)
        self.size += _NODE_SIZE
        value: Any
        if kind is yaml.ScalarEvent:
            self.size += len(event.value)
            value = _scalar(event)
        elif depth > limits.JSON_DEPTH:
            raise _refusal(event, f"{_TOO_DEEP}.")
        elif kind is yaml.MappingStartEvent:
            value = self.mapping(depth)
        else:
            value = []
            while type(child := self.next_event()) is not yaml.SequenceEndEvent:
                if len(value) == limits.CASES_PER_DATASET:
                    raise _refusal(child, f"a list may hold at most {len(value):,} cases or other entries.")
                value.append(self.value(child, depth + 1))
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def mapping(self, depth: int) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        while type(key := self.next_event()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise _refusal(key, "a key must be plain text. Put text that starts with a brace in quotes.")
            if key.value in pairs:
                raise _refusal(key, f"“{key.value}” is given twice.")
            self.size += len(key.value)
            child = self.next_event()
            pairs[key.value] = self.value(child, depth + 1)
            if key.value == "<<" and key.implicit[0]:
                inherited |= self.merged(child, pairs.pop("<<"))
        return inherited | pairs if inherited else pairs

    def merged(self, event: Any, sources: Any) -> dict[str, Any]:
        sources = sources if isinstance(sources, list) else [sources]
        if not all(isinstance(source, dict) for source in sources):
            raise _refusal(event, "only mappings can be merged with “<<”.")
        return {key: value for source in reversed(sources) for key, value in source.items()}

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise _refusal(event, f"the alias “{event.anchor}” names nothing complete above it.")
        value, size = self.anchors[event.anchor]
        self.size += size
        if self.size > limits.UPLOAD_BYTES:
            raise _refusal(event, f"aliases make this file larger than {limits.UPLOAD_BYTES // limits.MEBIBYTE} MB.")
        return value

    def check_depth(self, event: Any, document: Any) -> None:
        try:
            jsontext.check_depth(document)
        except ValueError as error:
            raise _refusal(event, f"{error}.") from None


def _scalar(event: Any) -> Any:
    text = event.value
    if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
        raise _refusal(event, f"the tag “{event.tag}” is not supported. Put text that starts with “!” in quotes.")
    if not (event.implicit[0] or (event.tag or "").endswith((":int", ":float", ":bool", ":null"))):
        return text
    if text in _WORDS:
        return _WORDS[text]
    return jsontext.loads(text) if _NUMBER.fullmatch(text) else text
