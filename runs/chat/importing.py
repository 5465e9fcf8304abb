"""Recorded conversations from a file."""

from itertools import islice
from typing import IO

from cases.files import Record, read_records
from evalplatform import jsontext, limits
from evalplatform.agents.conversations import Recording, record
from evalplatform.agents.models import Agent, Conversation
from evalplatform.errors import Refused
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject

_FIELDS = ("displayName", "messages", "running", "metadata")


def import_conversations(actor: Actor, agent: Agent, file: IO[bytes], name: str) -> list[Conversation]:
    """Store every conversation in the file, or none."""
    actor.require_edit(agent)
    records = list(islice(read_records(file, name), limits.CONVERSATIONS_PER_FILE + 1))
    if len(records) > limits.CONVERSATIONS_PER_FILE:
        raise Refused(f"A file may hold at most {limits.CONVERSATIONS_PER_FILE:,} conversations.", "file")
    if not records:
        raise Refused("The file holds no conversations.", "file")
    conversations = record(actor, agent, [_recording(each) for each in records])
    actor.audit("imported conversations of", agent, f"{len(conversations):,} from {name}")
    return conversations


def _recording(row: Record) -> Recording:
    known = {name: row.data[name] for name in _FIELDS if row.data.get(name) not in (None, "")}
    try:
        if "messages" not in known:
            raise Refused('A conversation is an object such as {"messages": [{"role": "user", "content": "Hi"}]}.')
        recording = Recording.parse(_with_json_cells(known) if row.from_table else known)
    except Refused as refusal:
        raise Refused(f"{row.label}: {refusal}", "file") from None
    recording.metadata = {name: value for name, value in row.data.items() if name not in _FIELDS} | recording.metadata
    return recording


def _with_json_cells(cells: JsonObject) -> JsonObject:
    try:
        return cells | {name: jsontext.loads(cells[name]) for name in ("messages", "metadata") if name in cells}
    except ValueError as error:
        raise Refused(f"The messages and metadata columns must hold JSON: {error}") from None
