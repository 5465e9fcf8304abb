"""Shows a conversation."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django import template

from evalplatform import jsontext
from evalplatform.llm.messages import Message
from evalplatform.llm.transcripts import pair_calls

register = template.Library()

_SPEAKERS = {"system": "System prompt", "user": "User", "assistant": "Agent", "tool": "Tool result without a call"}
_LONGEST_INDENTED = 100_000


@register.inclusion_tag("llm/transcript.html", takes_context=True)
def transcript(
    context: template.Context, messages: Sequence[Message], anchor: str = "step", after_reply: str = ""
) -> dict[str, Any]:
    """Step N gets the id ANCHOR-N. The template `after_reply` is included under each reply, with `step` set to N."""
    pairs = pair_calls(messages)
    calls = defaultdict(list)
    for pair in pairs:
        calls[pair.step].append(pair)
    beside_a_call = {pair.result_step for pair in pairs}
    turns = [
        {"step": step, "speaker": _SPEAKERS[message.role], "message": message, "calls": calls[step]}
        for step, message in enumerate(messages, 1)
        if step not in beside_a_call
    ]
    outer: Any = context.flatten()
    return {**outer, "turns": turns, "anchor": anchor, "after_reply": after_reply}


@register.filter
def indented(text: str) -> str:
    """Lay out compact JSON for reading, unless that would change what it says."""
    if len(text) > _LONGEST_INDENTED or not text.startswith(("{", "[")):
        return text
    try:
        value = jsontext.loads(text)
    except ValueError:
        return text
    # Parsing drops a repeated key and rewrites numbers such as 1.50, and the page must show what was sent.
    unchanged = "".join(text.split()) in ("".join(f(value).split()) for f in (jsontext.readable, jsontext.dumps))
    return jsontext.readable(value, indent=2) if unchanged else text
