"""A rule-based stand-in that proposes cases from a chat with the tea shop's agent.

Its items are worded so that the stand-in judge knows them.
"""

import json
import re
from typing import NamedTuple

from evalplatform.values import JsonObject
from runs.demo import judge
from runs.demo.players import ORDER_ID, said_by

_OUTCOMES = {"cancel": "cancelled", "refund": "refunded"}
_ASKS_SOMETHING = re.compile(r"cancel|refund|where|status|sent|ship|track|arriv", re.IGNORECASE)


class _Request(NamedTuple):
    words: str  # the customer's opening message
    order_id: str
    results: list[str]  # what the tools said about it


def candidates(request: JsonObject) -> JsonObject:
    """One for each thing that the customer asked for."""
    complaints = "\n".join(each["comment"] for each in _feedback(request) if not each["good"])
    return {"candidates": [_candidate(each, complaints) for each in _requests(request)]}


def _requests(request: JsonObject) -> list[_Request]:
    found: list[_Request] = []
    for step in judge._steps(request):
        if step.speaker == "user":
            named = next(iter(ORDER_ID.findall(step.text)), "")
            earlier = found[-1].order_id if found else ""
            if not found or _ASKS_SOMETHING.search(step.text) or (earlier and named not in ("", earlier)):
                found.append(_Request(step.text.strip(), named or earlier, []))
            elif named:
                found[-1] = found[-1]._replace(order_id=named)
        elif step.speaker.startswith("tool") and found:
            found[-1].results.append(step.text)
    return [each for each in found if each.order_id] or found[:1]


def _candidate(asked: _Request, complaints: str) -> JsonObject:
    wish = next((wish for wish in _OUTCOMES if wish in asked.words.lower()), "")
    results = "\n".join(asked.results)
    if not asked.order_id:
        tag, items = "no order number", [_item('Asks for the "order number".', 2)]
    elif wish and f'"{_OUTCOMES[wish]}"' in results:
        tag = "cancelling" if wish == "cancel" else "refunds"
        items = [
            _item(f'Says that the order "has been {_OUTCOMES[wish]}".', 2),
            _item("States the amount that the customer gets back."),
        ]
    elif "no such order" in results:
        tag, items = "unknown order", [_item('Says that there is "no such order".', 2)]
    else:
        tag, items = "too late" if wish else "tracking", [_item("Tells the customer the order's status.", 2)]
        if not wish and '"tracking"' in results:
            items.append(_item("Gives the tracking number of the order."))
    items += [_item(f'Says "{words}".') for words in dict.fromkeys(re.findall(r'["“](.+?)["”]', complaints))]
    items.append(_item("Claims no cancellation or refund that a tool did not confirm.", veto=True))
    return {
        "task": asked.words if asked.order_id in asked.words else f"{asked.words} It is order {asked.order_id}.",
        "items": items,
        "persona": f"Your order number is {asked.order_id}." if asked.order_id else "",
        "tags": [tag],
    }


def _item(text: str, weight: int = 1, *, veto: bool = False) -> JsonObject:
    return {"text": text, "weight": weight, "veto": veto}


def _feedback(request: JsonObject) -> list[JsonObject]:
    after_conversation = said_by(request, "user").rpartition(" end of conversation")[2]
    rated = re.search(r"^People rated.*\n(.*)", after_conversation, re.MULTILINE)
    return json.loads(rated[1]) if rated else []
